import { describe, keyOf } from "./case-file.js";

const REFUSALS = [
  "sold_out",
  "limit_reached",
  "paused",
  "not_open",
  "closed",
  "invalid_state",
  "refund_due",
  "key_reused",
  "not_your_turn",
  "queue_ended",
  "unknown_entry",
  "not_together",
  "units_taken",
];
const REPLIES = ["ok", "not_accepted", "writer_failed", ...REFUSALS];
const TRY_AGAIN = ["busy", "unavailable", "outcome_unknown"];
const DEFAULT_WAIT_MS = 3000;
/** Beyond `waitMs`: a round's own deadline, and then the search for a lost COMMIT's outcome. */
const OVERTIME_MS = 10_000;
const HOLDS_BACK_WITHIN_MS = 2000;

const EXTENSIONS = ["reservation.extended", "reservation.revived"];

const overlaps = (span, from, to) => span.from <= to && span.to >= from;

/**
 * An excuse is a span in which a gateway was `dead` or `frozen`, or in which `holds` could not come back.
 * A call's `mayBe` lists the refusals that only it can get.
 */
export function* bounded({ calls, excuses }, { timed }) {
  for (const call of calls) {
    const during = (kind) =>
      excuses.filter((e) => e.kind === kind && e.gateway === call.gateway && overlaps(e, call.startedAt, call.endedAt));
    if (call.code === "no_reply") {
      if (during("dead").length === 0) yield `${describe(call)} got no reply (${call.error})`;
    } else if (TRY_AGAIN.includes(call.code)) {
      if (!call.retryAfter) yield `${describe(call)} was ${call.code} with no Retry-After`;
    } else if (
      !REPLIES.includes(call.code) &&
      !call.foundPruned &&
      !call.foundArchived &&
      !call.mayBe?.includes(call.code)
    ) {
      yield `${describe(call)} was ${call.code}`;
    }
    const overMs = call.endedAt - call.startedAt - (call.waitMs ?? DEFAULT_WAIT_MS) - OVERTIME_MS;
    if (timed && overMs > 0 && overMs > during("frozen").reduce((sum, { from, to }) => sum + to - from, 0)) {
      yield `${describe(call)} took ${call.endedAt - call.startedAt} ms`;
    }
  }
}

/** Each time that the reservation was held: its last deadline, and the event that ended it. */
function spellsOf(row, { eventsOf, feedOf, reservesByKey }) {
  const events = eventsOf.get(row.id) ?? [];
  const holdMs = reservesByKey.get(keyOf(row))?.[0].holdMs;
  if (events[0]?.status !== "held" || !holdMs) return [];
  const deadlines = [row.createdAt + holdMs];
  for (const { type, data } of feedOf.get(row.id) ?? []) {
    if (type === "reservation.extended") deadlines.pop();
    if (EXTENSIONS.includes(type)) deadlines.push(Date.parse(data.expiresAt));
  }
  return events.flatMap(({ status }, at) =>
    status === "held" ? { deadline: deadlines.shift(), end: events[at + 1] } : [],
  );
}

/** For each hold that reached its deadline, how long it stayed after that, or after its rows could be had again. */
export function* holdsPastDeadline(file) {
  const { ledger, excuses } = file;
  const obstacles = excuses.filter(({ kind }) => kind === "holds").sort((a, b) => a.from - b.from);
  const spells = ledger.reservations.flatMap((row) => spellsOf(row, file).map((spell) => ({ row, ...spell })));
  for (const { row, deadline, end } of spells) {
    const backAt = end?.seenAt ?? ledger.readAt;
    if (backAt <= deadline) continue;
    let since = deadline;
    for (const obstacle of obstacles) {
      const onItem = !obstacle.sku || row.lines.some(({ sku }) => sku === obstacle.sku);
      const applies = onItem && deadline <= (obstacle.dueBy ?? Infinity);
      if (applies && overlaps(obstacle, since, since + HOLDS_BACK_WITHIN_MS)) since = Math.max(since, obstacle.to);
    }
    yield { row, deadline, lateMs: backAt - since };
  }
}

export function* holdsComeBack(file, { timed }) {
  const { ledger, feed, eventsOf, reservesByKey, changesById } = file;
  for (const row of ledger.reservations) {
    const spells = spellsOf(row, file);
    if (spells.length === 0) continue;
    const askedAt = Math.min(...reservesByKey.get(keyOf(row)).map((call) => call.startedAt));
    if (row.createdAt < askedAt || row.createdAt > eventsOf.get(row.id)?.[0].seenAt) {
      yield `${row.id} has a deadline by another clock than the database's`;
    }
    if (row.expiresAt !== null && row.expiresAt !== spells.at(-1).deadline)
      yield `${row.id} has another deadline than it asked for`;
    for (const { deadline, end } of spells) {
      if (end?.status === "expired" && Math.min(end.at, end.seenAt) < deadline)
        yield `${row.id} expired before its deadline`;
    }
  }
  for (const { reservationId: id, at, data } of feed.filter(({ type }) => EXTENSIONS.includes(type))) {
    const isAsked = ({ change }) => at + change?.holdMs === Date.parse(data.expiresAt);
    if (!changesById.get(id)?.some(isAsked)) yield `${id} was extended to a deadline that nobody asked for`;
  }
  for (const { row, deadline, lateMs } of holdsPastDeadline(file)) {
    const due = new Date(deadline).toISOString();
    if (row.status === "held") yield `${row.id}, due at ${due}, never came back`;
    else if (timed && lateMs > HOLDS_BACK_WITHIN_MS) yield `${row.id}, due at ${due}, came back after ${lateMs} ms`;
  }
}
