export const keyOf = ({ userId, key }) => `${userId}/${key}`;

/** After these replies, or for want of one, a call may or may not have moved stock. */
export const isUncertain = (call) => call.code === "outcome_unknown" || call.code === "no_reply";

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
 * `moves` are each item's changes of available units: positive for units that came back.
 */
export function openCaseFile({ calls, commits, excuses }, ledger) {
  const rows = new Map(ledger.reservations.map((row) => [row.id, row]));
  const events = ledger.events.map((event) => ({
    ...event,
    ...(commits.get(event.batch) ?? { absentAt: 0, seenAt: ledger.readAt }),
  }));
  const eventsOf = groupBy(events, (event) => event.id);
  const moves = [];
  for (const { id, userId, lines } of ledger.reservations) {
    let taken = false;
    for (const { status, at, seenAt } of eventsOf.get(id) ?? []) {
      if (taken === takesStock(status)) continue;
      taken = !taken;
      for (const { sku, quantity } of lines)
        moves.push({ sku, userId, at, seenAt, units: taken ? -quantity : quantity });
    }
  }
  const ofOp = groupBy(calls, (call) => call.op === "reserve");
  return {
    calls,
    excuses,
    ledger,
    rows,
    eventsOf,
    movesOf: groupBy(moves, (move) => move.sku),
    rowsByKey: groupBy(ledger.reservations, keyOf),
    reservesByKey: groupBy(ofOp.get(true) ?? [], keyOf),
    changesById: groupBy(ofOp.get(false) ?? [], (call) => call.id),
  };
}
