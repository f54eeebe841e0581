import { sql } from "drizzle-orm";
import { type ItemState, sumOf } from "../../ledger/item.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { select } from "../../platform/mysql/query.js";
import { findUnitFigures } from "../items/units.js";
import type { Ask } from "../sales/storage/deadlines.js";
import { ownedIn } from "../seats/blocks.js";
import { UNIT_OWNERS, unitOwners, units } from "../seats/tables.js";
import type { AuditProblem } from "./types.js";

/** Sets the item's units beside its reservations and its shards. No message shows an id, which may be a secret. */
export async function auditUnits(
  ask: Ask,
  { settings, shards }: ItemState,
  live: ReadonlyMap<number, number>,
): Promise<AuditProblem[]> {
  const [figures] = await ask(findUnitFigures([settings.sku]));
  const [stored] = await ask(
    select(
      sql`select count(*) as count from ${units} where item_id = ${settings.id}`,
      (row: { count: number }) => row.count,
    ),
  );
  const blocks = await ask(
    select(sql`select * from ${unitOwners} where item_id = ${settings.id}`, layoutOf(UNIT_OWNERS).read),
  );
  const owned = blocks.flatMap(ownedIn);
  const unclaimed = new Set(owned);
  const claimedWrongly = [...live].filter(([ordinal, owners]) => !unclaimed.delete(ordinal) || owners > 1);
  const disputed = claimedWrongly.length + unclaimed.size;
  const free = figures?.free.countBelow(figures.count) ?? 0;
  const [available, taken] = [sumOf(shards, "available"), sumOf(shards, "held") + sumOf(shards, "sold")];
  const ownedAndFree = owned.filter((ordinal) => figures?.free.has(ordinal)).length;
  return [
    stored !== settings.unitCount && `The item counts ${settings.unitCount} units, but has ${stored}.`,
    free !== available && `${free} units are free, but the shards count ${available} available.`,
    owned.length !== taken && `${owned.length} units have an owner, but the shards count ${taken} held and sold.`,
    ownedAndFree > 0 && `${ownedAndFree} units are free, though they have an owner.`,
    disputed !== 0 && `The reservations and the units' owners disagree on ${disputed} units.`,
  ].flatMap((message) => (message ? { check: "units" as const, message } : []));
}
