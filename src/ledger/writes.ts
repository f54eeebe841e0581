import type { NewEvent } from "./events.js";
import type { Ledger } from "./ledger.js";
import type { Rulebook } from "./rulebook.js";
import type { Stock } from "./stock.js";
import type { Table, Write } from "./tables.js";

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
  "pools",
  "poolOnly",
  "limits",
  "allocations",
  "short",
  "shortOf",
  "shortSince",
];

/** What it takes to store the ledger. If it has events, the first write is a batch of them, marked with `token`. */
export function writesOf(ledger: Ledger, token: number): Write[] {
  // Rounds on different shards can meet on the items' rows, so those are written in key order.
  const stocks = [...ledger.stocks.values()].sort((a, b) => a.item.id - b.item.id);
  const { tables } = ledger.view.rulebook;
  const parts = [...ledger.parts.values()].flatMap((part) => part.writes());
  // All rounds write the tables in one order, so that they cannot deadlock on new keys.
  const rest = [...stockWrites(tables, stocks), ...parts, ...ledger.rows.writes()].sort(
    ({ table: a }, { table: b }) => Number(a.name > b.name) - Number(a.name < b.name),
  );
  return [...eventWrites(ledger, stocks, token), ...rest].filter(({ rows }) => rows.length > 0);
}

function stockWrites({ items, shards }: Rulebook["tables"], stocks: readonly Stock[]): Write[] {
  const resized = stocks.filter(({ stockChange, writtenOff }) => stockChange !== 0 || writtenOff > 0);
  const updated = stocks.filter((stock) => stock.updated);
  const dropped = updated.flatMap(({ item, dropped }) => dropped.map((shard) => ({ itemId: item.id, shard })));
  const stockChanges = resized.map(({ item, stockChange, writtenOff }) => ({
    id: item.id,
    stock: stockChange,
    writtenOff,
  }));
  return [
    shardWrite(
      shards,
      stocks.flatMap(({ changed }) => [...changed]),
    ),
    { table: shards, op: "delete", rows: dropped, columns: [] },
    { table: items, op: "update", rows: stockChanges, columns: ["stock", "writtenOff"], relative: true },
    { table: items, op: "update", rows: updated.map(({ item }) => item), columns: SETTING_COLUMNS },
  ];
}

export function shardWrite(shards: Table, rows: Write["rows"]): Write {
  return { table: shards, op: "save", rows, columns: SHARD_COLUMNS };
}

/** A rehearsal's events are written too, for their cost and as proof of the COMMIT, but the feed passes over them. */
export function eventWrite(
  table: Table,
  events: readonly NewEvent[],
  batch: { at: string; token: number; rehearsal: boolean },
): Write {
  const row = { token: batch.token, at: batch.at, count: batch.rehearsal ? 0 : events.length, events };
  return { table, op: "insert", rows: events.length > 0 ? [row] : [], columns: [] };
}

function eventWrites(
  { events, rehearsedEvents, now: at, view }: Ledger,
  stocks: readonly Stock[],
  token: number,
): Write[] {
  const table = view.rulebook.tables.events;
  const rehearsed = stocks.flatMap(({ item }) => (item.rehearsal ? item.sku : []));
  if (rehearsed.length + rehearsedEvents.size === 0)
    return [eventWrite(table, events, { at, token, rehearsal: false })];
  const isRehearsed = (event: NewEvent): boolean =>
    rehearsedEvents.has(event) || rehearsed.includes(event.sku ?? event.data.lines?.[0]?.sku ?? "");
  return [false, true].map((rehearsal) => {
    const some = events.filter((event) => isRehearsed(event) === rehearsal);
    return eventWrite(table, some, { at, token, rehearsal });
  });
}
