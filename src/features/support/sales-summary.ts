import { invalidRequest } from "../../ledger/errors.js";
import type { EventType, NewEvent } from "../../ledger/events.js";
import type { Units } from "../../ledger/item.js";
import { subjectOf } from "../feed/batches.js";
import { findFirstFrom, findLastBefore, findPrunedUntil } from "../feed/event-times.js";
import type { FeedIndex } from "../feed/feed-index.js";
import { catchUp } from "../feed/feed-index.js";
import { batchesIn } from "../feed/search-events.js";
import { periodStarts } from "./periods.js";
import type { SalesQuery, SalesRow, SalesSummary } from "./types.js";

const MOST_ROWS = 100_000;

type Figure = Exclude<keyof SalesRow, "sku" | "start">;
type Cart = Partial<Record<"lines" | "pools" | "previousLines" | "previousPools", readonly Units[]>>;

/** Where the units count that an event adds to its cart, and those that it takes out. A transfer is no sale. */
const FIGURES: Record<string, [added: Figure, removed?: Figure]> = {
  "reservation.held": ["held"],
  "reservation.revived": ["held"],
  "reservation.amended": ["held"],
  "reservation.confirmed": ["sold"],
  "reservation.exchanged": ["sold", "refunded"],
  "reservation.refunded": ["refunded"],
  "reservation.expired": ["expired"],
} satisfies Partial<Record<EventType, [Figure, Figure?]>>;

function countUnits({ type, data }: NewEvent, add: (sku: string, figure: Figure, units: number) => void): void {
  const figures = FIGURES[type];
  // A payment that came too late was never a sale, so paying it back refunds no units.
  if (!figures || data.previousStatus === "refund_due") return;
  const { lines = [], pools = [], previousLines = [], previousPools = [] } = data as Cart;
  const changes = new Map<string, number>();
  for (const { sku, quantity } of [...lines, ...pools]) changes.set(sku, (changes.get(sku) ?? 0) + quantity);
  for (const { sku, quantity } of [...previousLines, ...previousPools])
    changes.set(sku, (changes.get(sku) ?? 0) - quantity);
  for (const [sku, change] of changes) {
    const figure = figures[change > 0 ? 0 : 1];
    if (figure && change !== 0) add(sku, figure, Math.abs(change));
  }
}

/** Adds up the period's own batches of the feed, so neither a sale nor the other days' history costs anything. */
export async function summarizeSales(index: FeedIndex, query: SalesQuery): Promise<SalesSummary> {
  const { pace } = index;
  const { from, to, per, timeZone } = query;
  const [fromMs, toMs, skus] = [Date.parse(from), Date.parse(to), query.skus && new Set(query.skus)];
  if (toMs <= fromMs) throw invalidRequest("to", "must be later than from");
  const { indexed, withoutItems } = await catchUp(index);
  const [first, last, prunedUntil] = await pace.pool.read((session) =>
    session.all([findFirstFrom(from), findLastBefore(to), findPrunedUntil]),
  );
  refuseIfPruned(fromMs, prunedUntil);

  const startOf = per ? periodStarts(per, timeZone ?? "UTC") : (): number => fromMs;
  const subjects = Object.keys(FIGURES).map(subjectOf.type);
  const items = skus && { skus: [...skus], after: withoutItems };
  const search = { first: first ?? indexed + 1, last: Math.min(indexed, last ?? 0), subjects, items };
  const rows = new Map<string, SalesRow>();
  for await (const { at, events } of batchesIn((statement) => pace.read(statement), search)) {
    const atMs = Date.parse(at);
    if (atMs < fromMs || atMs >= toMs) continue;
    const start = new Date(startOf(atMs)).toISOString();
    const add = (sku: string, figure: Figure, units: number): void => {
      if (skus && !skus.has(sku)) return;
      const row = rows.get(start + sku) ?? { sku, start, held: 0, sold: 0, refunded: 0, expired: 0 };
      row[figure] += units;
      rows.set(start + sku, row);
    };
    for (const event of events) countUnits(event, add);
    if (rows.size > MOST_ROWS)
      throw invalidRequest("to", `gives over ${MOST_ROWS} rows. Ask for a shorter period, or name the skus`);
  }
  // A prune may have overtaken the reading.
  refuseIfPruned(fromMs, await pace.pool.one(findPrunedUntil));
  return { rows: [...rows.keys()].sort().map((key) => rows.get(key) as SalesRow) };
}

function refuseIfPruned(fromMs: number, prunedUntil: string | null): void {
  if (prunedUntil !== null && fromMs <= Date.parse(prunedUntil))
    throw invalidRequest("from", `must be after ${prunedUntil}, since the events up to then have been pruned`);
}
