import { EVENT_BATCHES } from "../../src/features/feed/tables.js";
import { ITEMS, SHARDS } from "../../src/features/items/tables.js";
import { RESERVATIONS, USER_TOTALS } from "../../src/features/sales/storage/tables.js";
import { ownedIn } from "../../src/features/seats/blocks.js";
import { UNIT_OWNERS, UNITS } from "../../src/features/seats/tables.js";
import { describe, groupBy, keyOf } from "../chaos/checker/case-file.js";
import { check } from "../chaos/checker/check.js";

/** The findings against each broken promise. The six are judged by the fault harness's checker, times included. */
export function judge(world) {
  const { history, mysql, gateways } = world;
  const items = new Map(mysql.slots.committedRows(ITEMS).map((item) => [item.sku, item]));
  // The checker knows no pools, so it is given a line for each pool behind a line.
  const withPools = (lines) =>
    lines?.flatMap(({ sku, quantity }) => [sku, ...items.get(sku).pools].map((each) => ({ sku: each, quantity })));
  const calls = history.calls.map((call) => ({ ...call, lines: withPools(call.lines) }));
  const ledger = readLedger(world, [...items.values()], withPools);

  const more = {
    "every call ends": [
      ...Array.from(history.open, (call) => `${describe(call)} never ended`),
      ...gateways
        .filter(({ engine }) => engine.waiting.purchases + engine.waiting.changes > 0)
        .map(({ name }) => `${name} counts calls as waiting`),
    ],
    "sale times are the database's": [...saleTimes(calls, ledger, items)],
    "order rows match reservations": [...ordersMatch(calls, ledger, mysql.orders)],
    "nothing throws": history.errors.map((error) => error.stack),
  };
  const broken = Object.entries(more).filter(([, findings]) => findings.length > 0);
  return { ...Object.fromEntries(broken), ...check({ ...history, calls }, ledger, { timed: true }) };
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

function* saleTimes(calls, ledger, items) {
  for (const call of calls) {
    const item = items.get(call.sku);
    const wasOpen =
      (call.code === "not_open" && call.startedAt >= Date.parse(item.opensAt)) ||
      (call.code === "closed" && call.endedAt < Date.parse(item.closesAt));
    if (wasOpen) yield `${describe(call)} was wrongly told ${call.code}`;
  }
  for (const { id, firstLines: lines, createdAt } of ledger.reservations) {
    const isOutside = ({ opensAt, closesAt }) => createdAt < Date.parse(opensAt) || createdAt >= Date.parse(closesAt);
    if (lines.some(({ sku }) => isOutside(items.get(sku)))) yield `${id} was made outside its sale`;
  }
}

/** The twin's rows, in the form of `test/chaos/checker/ledger.ts`. */
function readLedger({ mysql, scheduler }, items, withPools) {
  const rowsOf = (table) => mysql.slots.committedRows(table);
  const shards = rowsOf(SHARDS);
  const sum = (id, column) => shards.reduce((total, shard) => total + (shard.itemId === id ? shard[column] : 0), 0);
  const skus = new Map(items.map(({ id, sku }) => [id, sku]));
  const events = rowsOf(EVENT_BATCHES)
    .flatMap(({ id: batch, at, events }) =>
      events
        .filter(({ type }) => type.startsWith("reservation."))
        .map(({ type, reservationId, data }) => ({
          batch,
          at: Date.parse(at),
          id: reservationId,
          status: type.split(".")[1],
          lines: withPools(data.lines),
          previousLines: withPools(data.previousLines),
        })),
    )
    .sort((a, b) => a.at - b.at || a.batch - b.batch);
  return {
    readAt: scheduler.date,
    isSettled: true,
    feed: rowsOf(EVENT_BATCHES)
      .sort((a, b) => a.id - b.id)
      .flatMap(({ at, events }) => events.map((event) => ({ ...event, at: Date.parse(at) }))),
    owned: rowsOf(UNIT_OWNERS).flatMap(({ itemId, ...block }) => {
      const keys = ownedIn(block).map((ordinal) => ({ itemId, ordinal }));
      return mysql.peek(UNITS, keys).map(({ id }) => ({ sku: skus.get(itemId), unit: id }));
    }),
    items: items.map(({ id, sku, stock, perUserLimit, pools, unitCount }) => {
      return {
        pools,
        unitCount,
        sku,
        stock,
        perUserLimit,
        available: sum(id, "available"),
        held: sum(id, "held"),
        sold: sum(id, "sold"),
      };
    }),
    reservations: rowsOf(RESERVATIONS).map((row) => ({
      id: row.id,
      userId: row.userId,
      key: row.idempotencyKey,
      status: row.status,
      lines: withPools(row.lines),
      storedLines: row.lines,
      firstLines: withPools(row.firstLines ?? row.lines),
      createdAt: Date.parse(row.createdAt),
      expiresAt: row.expiresAt && Date.parse(row.expiresAt),
    })),
    totals: rowsOf(USER_TOTALS).map(({ itemId, userId, units }) => ({ sku: skus.get(itemId), userId, units })),
    events: events.filter(({ status }) => status !== "amended"),
    amendments: events.filter(({ status }) => status === "amended"),
  };
}
