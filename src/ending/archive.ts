import { randomInt } from "node:crypto";
import { sql } from "drizzle-orm";
import { byOf } from "../domain/attribution.js";
import { refusalToArchive } from "../domain/commands/end-item.js";
import { type ArchiveResult, archiveSkuOf, type EndingInput, type StillLive, stillLive } from "../domain/ending.js";
import { type ItemSettings, type StoredReservation, shardVersionOf, versionAfter } from "../domain/records.js";
import { unknownItem } from "../domain/refusals.js";
import type { AnyRow } from "../domain/tables.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import { shardWrite } from "../domain/writes.js";
import type { Engine } from "../engine/engine.js";
import type { Pace } from "../feed/pace.js";
import { type Query, select } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { findItems } from "../store/item-queries.js";
import { writeRows } from "../store/row-queries.js";
import { items } from "../store/schema.js";
import { releaseUnsoldCodes } from "./release-codes.js";
import { lockAllShards, lockReservations, reservationsOf } from "./walk.js";

type Tier = { id: number; sku: string; formerSku: string | null };

export function findTiers(poolSku: string): Query<Tier[]> {
  const statement = sql`select id, sku, former_sku as formerSku from ${items} where ${poolSku} member of (pools)`;
  return select(statement, (row: Tier) => row);
}

/**
 * Reservations name their items by sku. So before the sku is freed, all that names the item changes over to a name that
 * no other can have. A refund or a late payment then still finds the right item.
 */
export async function archiveItem(pace: Pace, engine: Engine, sku: string, input: EndingInput): Promise<ArchiveResult> {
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
    if (!input.dryRun && named.length > 0) await pace.transact((session) => renameLines(session, named, sku, itemId));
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

/** Under the item's shards, which guard its reservations. A round that was routed by the old lines starts again. */
async function renameLines(session: Session, seen: StoredReservation[], sku: string, itemId: number): Promise<void> {
  await session.one(lockAllShards([itemId]));
  const rows = (await lockReservations(session, seen)).map(({ id, lines }) => ({
    id,
    lines: lines.map((line) => (line.sku === sku ? { ...line, sku: archiveSkuOf(itemId), formerSku: sku } : line)),
  }));
  await session.one(writeRows({ table: "reservations", op: "update", rows, columns: ["lines"] }));
}

/** With a new version, so that every process forgets what it knew of the item. */
function revise(pace: Pace, itemId: number, changesTo: (item: ItemSettings) => AnyRow): Promise<void> {
  return pace.transact(async (session) => {
    const [shards, [state]] = await session.all([lockAllShards([itemId]), findItems([archiveSkuOf(itemId)])]);
    if (!state) return;
    const changes = { ...changesTo(state.settings), version: versionAfter(state.settings.version, randomInt(2 ** 20)) };
    const version = shardVersionOf({ ...state.settings, version: changes.version });
    await session.all([
      writeRows(shardWrite(shards.map((shard) => ({ ...shard, version })))),
      writeRows({ table: "items", op: "update", rows: [{ id: itemId, ...changes }], columns: Object.keys(changes) }),
    ]);
  });
}
