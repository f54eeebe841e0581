import { withEffects } from "./books.js";

/** The events whose units do not follow from a change of status. */
const OTHER_MOVES = ["reservation.amended", "reservation.exchanged", "reservation.refunded", "item.adjusted"];

export const keyOf = ({ userId, key }) => `${userId}/${key}`;

/** After these replies, or for want of one, a call may or may not have moved stock. Pruning deletes the proof too. */
export const isUncertain = (call) => call.code === "outcome_unknown" || call.code === "no_reply" || call.foundPruned;

export const takesStock = (status) => status === "held" || status === "confirmed";

export function groupBy(list, nameOf) {
  const groups = new Map();
  for (const entry of list) {
    const name = nameOf(entry);
    if (groups.has(name)) groups.get(name).push(entry);
    else groups.set(name, [entry]);
  }
  return groups;
}

export const unitsOf = (lines, sku) => lines.reduce((sum, line) => sum + (line.sku === sku ? line.quantity : 0), 0);

export const describe = (call) =>
  `${call.op} ${call.id ?? keyOf(call)} on ${call.gateway} at ${new Date(call.startedAt).toISOString()}`;

/**
 * Sets the calls beside the ledger.
 *
 * A transaction commits between its `at`, which it read under its locks, and `seenAt`, when the watcher first saw it.
 * `moves` are each item's changes of available units, positive for units that came back.
 */
export function openCaseFile({ calls, commits, excuses }, ledger) {
  const rows = new Map(ledger.reservations.map((row) => [row.id, row]));
  const withCommit = (event) => ({ ...event, ...(commits.get(event.batch) ?? { absentAt: 0, seenAt: ledger.readAt }) });
  const eventsOf = groupBy(ledger.events.map(withCommit), (event) => event.id);
  const feed = withEffects(ledger).map(withCommit);
  const moves = [];
  for (const row of ledger.reservations) {
    // A gift has its units from the start.
    let taken = Boolean(row.transferredFrom);
    for (const { status, at, seenAt, lines = row.lines } of eventsOf.get(row.id) ?? []) {
      if (taken === takesStock(status) || status === "refunded") continue;
      taken = !taken;
      for (const { sku, quantity } of lines) {
        const units = taken ? -quantity : quantity;
        moves.push({ sku, at, seenAt, units });
      }
    }
  }
  for (const { at, seenAt, effects } of feed.filter(({ type }) => OTHER_MOVES.includes(type))) {
    for (const { sku, available } of effects) moves.push({ sku, at, seenAt, units: available });
  }
  const ofOp = groupBy(calls, (call) => call.op === "reserve");
  return {
    calls,
    excuses,
    ledger,
    rows,
    eventsOf,
    feed,
    feedOf: groupBy(feed, ({ reservationId }) => reservationId),
    amendmentsOf: groupBy(ledger.amendments ?? [], ({ id }) => id),
    movesOf: groupBy(moves, (move) => move.sku),
    rowsByKey: groupBy(ledger.reservations, keyOf),
    reservesByKey: groupBy(ofOp.get(true) ?? [], keyOf),
    changesById: groupBy(ofOp.get(false) ?? [], (call) => call.id),
  };
}
