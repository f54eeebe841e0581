import { randomInt } from "node:crypto";
import { sql } from "drizzle-orm";
import { byOf } from "../../ledger/events.js";
import { type ItemSettings, versionAfter } from "../../ledger/item.js";
import { type StillLive, stillLive, unknownItem } from "../../ledger/refusals.js";
import type { AnyRow } from "../../ledger/tables.js";
import { DEFAULT_WAIT_MS, MAX_SHARDS } from "../../ledger/values.js";
import { shardWrite } from "../../ledger/writes.js";
import { list, type Query, select, write } from "../../platform/mysql/query.js";
import { writeRows } from "../../platform/mysql/row-queries.js";
import type { Pace } from "../feed/pace.js";
import { digestPages } from "../items/codes.js";
import { archiveSkuOf, findItems } from "../items/item-queries.js";
import { readShards } from "../items/shard-queries.js";
import { ITEMS, items, SHARDS } from "../items/tables.js";
import { findUnitFigures, readUnits } from "../items/units.js";
import { codes } from "../seats/tables.js";
import { refusalToArchive } from "./commands/end-item.js";
import type { ArchiveResult, EndingInput } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, reservationsOf } from "./walk.js";

type Tier = { id: number; sku: string; formerSku: string | null };

export function findTiers(poolSku: string): Query<Tier[]> {
  const statement = sql`select id, sku, former_sku as formerSku from ${items} where ${poolSku} member of (pools)`;
  return select(statement, (row: Tier) => row);
}

/**
 * Reservations name their items by sku. So before the sku is freed, all that names the item changes over to a name that
 * no other can have. A refund or a late payment then still finds the right item.
 */
export async function archiveItem(work: LongWork, sku: string, input: EndingInput): Promise<ArchiveResult> {
  const { pace, engine } = work;
  const { items: found, now } = await engine.ports.store.read([sku], []);
  const [state] = found;
  if (!state || state.settings.rehearsal) {
    const earlier = await pace.read(select(sql`select 1 from ${items} where former_sku = ${sku} limit 1`, Boolean));
    return earlier.length > 0 ? { ok: true, reservations: 0, replayed: true } : unknownItem(sku);
  }
  const [itemId, by] = [state.settings.id, byOf(input)];
  const refusal =
    refusalByTiers(sku, await pace.read(findTiers(sku))) ?? refusalToArchive(state.settings, state.shards, now);
  if (refusal) return refusal;
  if (!input.dryRun) {
    const closed = await engine.submit(
      { kind: "endItem", how: "archived", sku, itemId, queues: [], by },
      DEFAULT_WAIT_MS,
    );
    if (!closed.ok) return closed;
  }

  let reservations = 0;
  for await (const page of reservationsOf(pace, { itemId })) {
    reservations += page.length;
    const named = page.filter(({ lines }) => lines.some((line) => line.sku === sku));
    if (!input.dryRun) await changeEach(work, named, { kind: "renameLines", from: sku, itemId });
  }
  if (input.dryRun) return { ok: true, reservations, replayed: false };

  const tiers = await pace.read(findTiers(sku));
  const late = refusalByTiers(sku, tiers);
  if (late) return late;
  await releaseUnsoldCodes(pace, sku, itemId);
  const archiveSku = archiveSkuOf(itemId);
  for (const tier of tiers) {
    await revise(pace, tier.id, ({ pools }) => ({ pools: pools.map((each) => (each === sku ? archiveSku : each)) }));
  }
  await revise(pace, itemId, () => ({ sku: archiveSku, formerSku: sku }));
  engine.catalog.forget(sku);
  return { ok: true, reservations, replayed: false };
}

function refusalByTiers(sku: string, tiers: readonly Tier[]): StillLive | null {
  const live = tiers.find(({ formerSku }) => formerSku === null);
  return live ? stillLive(`"${sku}" is a pool of "${live.sku}". Archive that first.`) : null;
}

/** With a new version, so that every process forgets what it knew of the item. */
function revise(pace: Pace, itemId: number, changesTo: (item: ItemSettings) => AnyRow): Promise<void> {
  return pace.transact(async (session) => {
    const every = new Map([[itemId, new Set(Array(MAX_SHARDS).keys())]]);
    const [shards, [state]] = await session.all([
      readShards(every, DEFAULT_WAIT_MS),
      findItems([archiveSkuOf(itemId)]),
    ]);
    if (!state) return;
    const changes = { ...changesTo(state.settings), version: versionAfter(state.settings.version, randomInt(2 ** 20)) };
    const { version } = changes;
    await session.all([
      writeRows(
        shardWrite(
          SHARDS,
          shards.map((shard) => ({ ...shard, version })),
        ),
      ),
      writeRows({ table: ITEMS, op: "update", rows: [{ id: itemId, ...changes }], columns: Object.keys(changes) }),
    ]);
  });
}

/** For an item that can never sell again, so that another may sell what it has left. */
export async function releaseUnsoldCodes(pace: Pace, sku: string, itemId: number): Promise<void> {
  const [figures] = await pace.read(findUnitFigures([sku]));
  if (!figures?.secret || figures.id !== itemId) return;
  const unsold = (await readUnits(pace.pool, figures)).filter((_, ordinal) => figures.free.has(ordinal));
  for (const { digests } of digestPages(unsold)) {
    const statement = sql`delete gone from ${codes} as gone force index (primary)
      where digest in (${list(digests)}) and item_id = ${itemId}`;
    await pace.transact((session) => session.one(write(statement)));
  }
}
