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
  const withCommit = (event) => ({ ...event, ...(commits.get(event.batch) ?? { absentAt: 0, seenAt: ledger.readAt }) });
  const eventsOf = groupBy(ledger.events.map(withCommit), (event) => event.id);
  const amendments = (ledger.amendments ?? []).map(withCommit);
  const moves = [];
  for (const { id, userId, lines, firstLines = lines } of ledger.reservations) {
    let taken = false;
    for (const [index, { status, at, seenAt }] of (eventsOf.get(id) ?? []).entries()) {
      if (taken === takesStock(status)) continue;
      taken = !taken;
      // A cart is amended only while it is held, and so between its first two events.
      for (const { sku, quantity } of index === 0 ? firstLines : lines)
        moves.push({ sku, userId, at, seenAt, units: taken ? -quantity : quantity });
    }
  }
  for (const { id, at, seenAt, lines, previousLines } of amendments) {
    for (const sku of new Set([...lines, ...previousLines].map((line) => line.sku))) {
      const units = unitsOf(previousLines, sku) - unitsOf(lines, sku);
      moves.push({ sku, userId: rows.get(id).userId, at, seenAt, units });
    }
  }
  const ofOp = groupBy(calls, (call) => call.op === "reserve");
  return {
    calls,
    excuses,
    ledger,
    rows,
    eventsOf,
    amendmentsOf: groupBy(amendments, ({ id }) => id),
    movesOf: groupBy(moves, (move) => move.sku),
    rowsByKey: groupBy(ledger.reservations, keyOf),
    reservesByKey: groupBy(ofOp.get(true) ?? [], keyOf),
    changesById: groupBy(ofOp.get(false) ?? [], (call) => call.id),
  };
}
