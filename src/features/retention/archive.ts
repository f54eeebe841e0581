import { sql } from "drizzle-orm";
import { byOf } from "../../ledger/events.js";
import { stillLive, unknownItem } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import { list, select, write } from "../../platform/mysql/query.js";
import type { Pace } from "../feed/pace.js";
import { digestPages } from "../items/codes.js";
import { findTiers } from "../items/item-queries.js";
import { items } from "../items/tables.js";
import { findUnitFigures, readUnits } from "../items/units.js";
import { walkById } from "../sales/storage/find-reservations.js";
import { codes } from "../seats/tables.js";
import { refusalToArchive } from "./commands/end-item.js";
import type { ArchiveResult, EndingInput } from "./types.js";
import type { LongWork } from "./walk.js";

/** Reservations name their items by id, so one command frees the sku, and none of them changes. */
export async function archiveItem({ pace, engine }: LongWork, sku: string, input: EndingInput): Promise<ArchiveResult> {
  const { items: found, now } = await engine.ports.store.read([sku], []);
  const [state] = found;
  if (!state || state.settings.rehearsal) {
    const statement = sql`select id from ${items} where sku = ${sku} and live_sku is null order by id desc limit 1`;
    const [earlier] = await pace.read(select(statement, (row: { id: number }) => row.id));
    if (earlier === undefined) return unknownItem(sku);
    // The first call may have got no further than its command.
    if (!input.dryRun) await releaseUnsoldCodes(pace, earlier);
    return { ok: true, reservations: 0, replayed: true };
  }
  const itemId = state.settings.id;
  const tier = (await pace.read(findTiers([itemId]))).find(({ settings }) => settings.ended !== "archived");
  if (tier) return stillLive(`"${sku}" is a pool of "${tier.settings.sku}". Archive that first.`);
  const refusal = refusalToArchive(state.settings, state.shards, now);
  if (refusal) return refusal;
  if (!input.dryRun) {
    const closed = await engine.submit(
      {
        kind: "endItem",
        how: "archived",
        sku,
        also: state.settings.source ? [state.settings.source.itemId] : [],
        itemId,
        queues: [],
        by: byOf(input),
      },
      DEFAULT_WAIT_MS,
    );
    if (!closed.ok) return closed;
    engine.catalog.forget(itemId);
    await releaseUnsoldCodes(pace, itemId);
  }
  let reservations = 0;
  for await (const page of walkById((statement) => pace.read(statement), "itemId", { itemId }, sql`id, \`lines\``))
    reservations += page.length;
  return { ok: true, reservations, replayed: false };
}

/** For an item that can never sell again, so that another may sell what it has left. */
export async function releaseUnsoldCodes(pace: Pace, itemId: number): Promise<void> {
  const [figures] = await pace.read(findUnitFigures([], [itemId]));
  if (!figures?.secret) return;
  const unsold = (await readUnits(pace.pool, figures)).filter((_, ordinal) => figures.free.has(ordinal));
  for (const { digests } of digestPages(unsold)) {
    const statement = sql`delete gone from ${codes} as gone force index (primary)
      where digest in (${list(digests)}) and item_id = ${itemId}`;
    await pace.transact((session) => session.one(write(statement)));
  }
}
