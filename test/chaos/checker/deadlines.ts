import { describe, keyOf } from "./case-file.js";

const REFUSALS = [
  "sold_out",
  "limit_reached",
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

const overlaps = (span, from, to) => span.from <= to && span.to >= from;

/** An excuse is a span in which a gateway was `dead` or `frozen`, or in which `holds` could not come back. */
export function* bounded({ calls, excuses }, { timed }) {
  for (const call of calls) {
    const during = (kind) =>
      excuses.filter((e) => e.kind === kind && e.gateway === call.gateway && overlaps(e, call.startedAt, call.endedAt));
    if (call.code === "no_reply") {
      if (during("dead").length === 0) yield `${describe(call)} got no reply (${call.error})`;
    } else if (TRY_AGAIN.includes(call.code)) {
      if (!call.retryAfter) yield `${describe(call)} was ${call.code} with no Retry-After`;
    } else if (!REPLIES.includes(call.code)) {
      yield `${describe(call)} was ${call.code}`;
    }
    const overMs = call.endedAt - call.startedAt - (call.waitMs ?? DEFAULT_WAIT_MS) - OVERTIME_MS;
    if (timed && overMs > 0 && overMs > during("frozen").reduce((sum, { from, to }) => sum + to - from, 0)) {
      yield `${describe(call)} took ${call.endedAt - call.startedAt} ms`;
    }
  }
}

/** For each hold that reached its deadline, how long it stayed after that, or after its rows could be had again. */
export function* holdsPastDeadline({ ledger, eventsOf, reservesByKey, excuses }) {
  const obstacles = excuses.filter(({ kind }) => kind === "holds").sort((a, b) => a.from - b.from);
  for (const row of ledger.reservations) {
    const [first, next] = eventsOf.get(row.id) ?? [];
    const holdMs = reservesByKey.get(keyOf(row))?.[0].holdMs;
    if (first?.status !== "held" || !holdMs) continue;
    const deadline = row.createdAt + holdMs;
    const backAt = next?.seenAt ?? ledger.readAt;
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
  const { ledger, eventsOf, reservesByKey } = file;
  for (const row of ledger.reservations) {
    const holdMs = reservesByKey.get(keyOf(row))?.[0].holdMs;
    if (!holdMs) continue;
    const deadline = row.createdAt + holdMs;
    const expiry = eventsOf.get(row.id)?.find(({ status }) => status === "expired");
    const askedAt = Math.min(...reservesByKey.get(keyOf(row)).map((call) => call.startedAt));
    if (row.createdAt < askedAt || row.createdAt > eventsOf.get(row.id)?.[0].seenAt) {
      yield `${row.id} has a deadline by another clock than the database's`;
    }
    if (row.expiresAt !== null && row.expiresAt !== deadline) yield `${row.id} has another deadline than it asked for`;
    if (expiry && Math.min(expiry.at, expiry.seenAt) < deadline) yield `${row.id} expired before its deadline`;
  }
  for (const { row, deadline, lateMs } of holdsPastDeadline(file)) {
    const due = new Date(deadline).toISOString();
    if (row.status === "held") yield `${row.id}, due at ${due}, never came back`;
    else if (timed && lateMs > HOLDS_BACK_WITHIN_MS) yield `${row.id}, due at ${due}, came back after ${lateMs} ms`;
  }
}
