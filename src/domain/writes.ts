import type { Ledger } from "./ledger.js";
import type { NewEvent } from "./records.js";
import type { Stock } from "./stock.js";
import { INDEXES, type Write } from "./tables.js";

const TABLE_ORDER = Object.keys(INDEXES);
const SHARD_COLUMNS = ["version", "available", "held", "sold", "demand"];
const SETTING_COLUMNS = [
  "version",
  "shards",
  "perUserLimit",
  "opensAt",
  "closesAt",
  "paused",
  "category",
  "maxHoldMs",
  "queues",
  "unitCount",
  "planToken",
  "ended",
  "endedAt",
  "short",
  "shortOf",
];

/** What it takes to store the ledger. If it has events, the first write is a batch of them, marked with `token`. */
export function writesOf(ledger: Ledger, token: number): Write[] {
  // Rounds on different shards can meet on the items' rows, so those are written in key order.
  const stocks = [...ledger.stocks.values()].sort((a, b) => a.item.id - b.item.id);
  const unitWrites = [...ledger.seatings.values()].flatMap((seating) => seating.writes());
  return [...eventWrites(ledger, stocks, token), ...stockWrites(stocks), ...unitWrites, ...ledger.rows.writes()]
    .filter(({ rows }) => rows.length > 0)
    .sort((a, b) => TABLE_ORDER.indexOf(a.table) - TABLE_ORDER.indexOf(b.table));
}

function stockWrites(stocks: readonly Stock[]): Write[] {
  const resized = stocks.filter(({ stockChange, writtenOff }) => stockChange !== 0 || writtenOff > 0);
  const updated = stocks.filter((stock) => stock.updated);
  const dropped = updated.flatMap(({ item, dropped }) => dropped.map((shard) => ({ itemId: item.id, shard })));
  const stockChanges = resized.map(({ item, stockChange, writtenOff }) => ({
    id: item.id,
    stock: stockChange,
    writtenOff,
  }));
  return [
    shardWrite(stocks.flatMap(({ changed }) => [...changed])),
    { table: "shards", op: "delete", rows: dropped, columns: [] },
    { table: "items", op: "update", rows: stockChanges, columns: ["stock", "writtenOff"], relative: true },
    { table: "items", op: "update", rows: updated.map(({ item }) => item), columns: SETTING_COLUMNS },
  ];
}

export function shardWrite(rows: Write["rows"]): Write {
  return { table: "shards", op: "save", rows, columns: SHARD_COLUMNS };
}

/** A rehearsal's events are written too, for their cost and as proof of the COMMIT, but the feed passes over them. */
export function eventWrite(
  events: readonly NewEvent[],
  batch: { at: string; token: number; rehearsal: boolean },
): Write {
  const row = { token: batch.token, at: batch.at, count: batch.rehearsal ? 0 : events.length, events };
  return { table: "eventBatches", op: "insert", rows: events.length > 0 ? [row] : [], columns: [] };
}

function eventWrites({ events, rehearsedEvents, now: at }: Ledger, stocks: readonly Stock[], token: number): Write[] {
  const rehearsed = stocks.flatMap(({ item }) => (item.rehearsal ? item.sku : []));
  if (rehearsed.length + rehearsedEvents.size === 0) return [eventWrite(events, { at, token, rehearsal: false })];
  const isRehearsed = (event: NewEvent): boolean =>
    rehearsedEvents.has(event) || rehearsed.includes(event.sku ?? event.data.lines?.[0]?.sku ?? "");
  return [false, true].map((rehearsal) => {
    const some = events.filter((event) => isRehearsed(event) === rehearsal);
    return eventWrite(some, { at, token, rehearsal });
  });
}
