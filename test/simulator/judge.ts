import { EVENT_BATCHES } from "../../src/features/feed/tables.js";
import { ITEMS, SHARDS } from "../../src/features/items/tables.js";
import { ENTRIES, QUEUES } from "../../src/features/queues/tables.js";
import { USER_TOTALS } from "../../src/features/sales/storage/rows.js";
import { ownedIn } from "../../src/features/seats/blocks.js";
import { UNIT_OWNERS, UNITS } from "../../src/features/seats/tables.js";
import { cartIn, lineBehind, REPLACES, withPoolsOf } from "../chaos/checker/books.js";
import { describe, groupBy, keyOf } from "../chaos/checker/case-file.js";
import { check } from "../chaos/checker/check.js";
import { toDraws } from "../chaos/checker/pools.js";

/** The findings against each broken promise. Most are judged by the fault harness's checker, times included. */
export function judge(world) {
  const { history, mysql, gateways } = world;
  const items = [...mysql.created.values()];
  // The checker is given a line for each pool behind a line.
  const ledger = readLedger(world, items);
  const withPools = withPoolsOf(items.map((item) => withEveryPool(item, ledger.feed)));
  // Only a cart's first line has a choice. A refusal is that of the first item.
  const choicesOf = ([{ anyOf, ...first }, ...rest]) =>
    (anyOf ?? [first.sku]).map((sku) => withPools([{ ...first, sku }, ...rest]));
  const archives = ledger.feed.filter(({ type }) => type === "item.archived");
  const calls = history.calls.map((call) => ({
    ...call,
    ...(call.lines && { lines: choicesOf(call.lines)[0], choices: choicesOf(call.lines) }),
    foundPruned: call.code === "unknown_reservation" && mysql.reservations.get(call.id)?.isPruned,
    foundArchived:
      call.code === "unknown_item" && archives.some(({ sku, at }) => sku === call.sku && at <= call.endedAt),
  }));

  const more = {
    "every call ends": [
      ...Array.from(history.open, (call) => `${describe(call)} never ended`),
      ...gateways
        .filter(({ engine }) => engine.waiting.purchases + engine.waiting.changes > 0)
        .map(({ name }) => `${name} counts calls as waiting`),
    ],
    "order rows match reservations": [...ordersMatch(calls, ledger, mysql.orders)],
    "nothing throws": history.errors.map((error) => error.stack),
  };
  const broken = Object.entries(more).filter(([, findings]) => findings.length > 0);
  return { ...Object.fromEntries(broken), ...check({ ...history, calls }, ledger, { timed: true }) };
}

/** A call may have met any of the pools that its item has had, so it counts as wanting the most of each. */
function withEveryPool({ sku, pools }, feed) {
  const later = feed.flatMap((event) => (event.sku === sku ? toDraws(event.data.changes?.pools) : []));
  const all = [...pools, ...later].sort((a, b) => a.each - b.each);
  return { sku, pools: [...new Map(all.map((pool) => [pool.sku, pool])).values()] };
}

function* ordersMatch(calls, ledger, orders) {
  const moods = new Map(calls.filter(({ op }) => op === "reserve").map((call) => [keyOf(call), call.writer]));
  const rows = groupBy(orders, (id) => id);
  for (const row of ledger.reservations) {
    const [mood, count] = [moods.get(keyOf(row)), rows.get(row.id)?.length ?? 0];
    if (count !== Number(mood === "works") || (mood && count === 0))
      yield `${row.id}, whose writer ${mood}, has ${count} order rows`;
    rows.delete(row.id);
  }
  for (const id of rows.keys()) yield `the order ${id} has no reservation`;
  for (const call of calls) {
    if (call.code === "writer_failed" && (call.writer ?? "works") === "works")
      yield `${describe(call)} failed for another's writer`;
  }
}

/** The twin's rows, in the form of `test/chaos/checker/ledger.ts`. */
function readLedger({ mysql, scheduler }, items) {
  const rowsOf = (table) => mysql.slots.committedRows(table);
  const shards = rowsOf(SHARDS);
  const sum = (id, column) => shards.reduce((total, shard) => total + (shard.itemId === id ? shard[column] : 0), 0);
  const { skus } = mysql;
  const feed = rowsOf(EVENT_BATCHES)
    .sort((a, b) => a.id - b.id)
    .flatMap(({ id: batch, at, events }) => events.map((event) => ({ ...event, batch, at: Date.parse(at) })));
  const toEvent = ({ batch, at, reservationId: id, data }) => ({
    batch,
    at,
    id,
    status: data.status,
    lines: cartIn(data),
  });
  const statuses = new Map();
  const firstLines = new Map();
  const events = feed.flatMap((event) => {
    const { type, reservationId: id, data } = event;
    const isSame = data.status === data.previousStatus && type !== "reservation.received";
    // A refund has an event for the lines that it restocks, and one for the rest.
    if (!id || isSame || (data.status === "refunded" && statuses.get(id) === "refunded")) return [];
    statuses.set(id, data.status);
    if (!firstLines.has(id)) firstLines.set(id, data.lines);
    return toEvent(event);
  });
  const creations = items.map((item) => ({ type: "item.created", sku: item.sku, at: 0, data: item }));
  return {
    readAt: scheduler.date,
    isSettled: true,
    feed: [...creations, ...feed],
    owned: rowsOf(UNIT_OWNERS).flatMap(({ itemId, ...block }) => {
      const keys = ownedIn(block).map((ordinal) => ({ itemId, ordinal }));
      return mysql.peek(UNITS, keys).map(({ id }) => ({ sku: skus.get(itemId), unit: id }));
    }),
    items: rowsOf(ITEMS).map((item) => ({
      ...item,
      ...Object.fromEntries(["available", "held", "sold"].map((figure) => [figure, sum(item.id, figure)])),
    })),
    reservations: mysql.shownReservations().map((row) => ({
      ...row,
      lines: mysql.reservations
        .get(row.id)
        .last.lines.flatMap((line) => [line, ...(line.pools ?? []).map((pool) => lineBehind(line, pool))]),
      firstLines: firstLines.get(row.id),
      createdAt: Date.parse(row.createdAt),
      expiresAt: row.expiresAt && Date.parse(row.expiresAt),
    })),
    totals: rowsOf(USER_TOTALS).map(({ itemId, userId, units }) => ({ sku: skus.get(itemId), userId, units })),
    events,
    amendments: feed.filter(({ type }) => REPLACES[type]).map(toEvent),
    queues: rowsOf(QUEUES),
    entries: rowsOf(ENTRIES),
  };
}
