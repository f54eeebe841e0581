import { describe, groupBy, isUncertain, keyOf, unitsOf } from "./case-file.js";

/** Replies that say nothing about the reservation. */
const PASSING = ["busy", "unavailable", "outcome_unknown", "no_reply", "not_accepted"];

/** The statuses that a reservation can end in, once it has been reported in one. */
const CAN_BECOME = {
  held: ["held", "confirmed", "released", "expired", "refund_due", "refunded"],
  expired: ["held", "confirmed", "released", "expired", "refund_due", "refunded"],
  released: ["released", "refund_due", "refunded"],
  confirmed: ["confirmed", "refunded"],
  refund_due: ["refund_due", "refunded"],
  refunded: ["refunded"],
};

/** The calls that can give a reservation each status, after its first. */
const ASKED_BY = {
  held: ["extend"],
  confirmed: ["confirm"],
  refund_due: ["confirm"],
  released: ["release", "cancel"],
  refunded: ["refund", "cancel", "settle"],
};

const isFirstWin = (call) => call.code === "ok" && !call.replayed;

export function* onceOnly({ rowsByKey, reservesByKey, changesById, eventsOf }) {
  for (const [key, rows] of rowsByKey) if (rows.length > 1) yield `the key ${key} has ${rows.length} reservations`;
  for (const [key, calls] of reservesByKey) {
    const ids = new Set(calls.flatMap((call) => call.reservation?.id ?? []));
    if (ids.size > 1) yield `the key ${key} was given ${ids.size} reservations`;
    if (calls.filter(isFirstWin).length > 1) yield `the key ${key} won twice`;
    const [row] = rowsByKey.get(key) ?? [];
    const committedBy = row && eventsOf.get(row.id)?.[0].seenAt;
    const knownAt = Math.min(committedBy ?? Infinity, ...calls.flatMap((c) => (c.reservation ? c.endedAt : [])));
    for (const call of calls) {
      if (call.code === "key_reused") yield `${describe(call)} was told that its key had won something else`;
      if (call.startedAt > knownAt && !call.reservation && !call.foundArchived && !PASSING.includes(call.code)) {
        yield `${describe(call)} was ${call.code}, though its key had won`;
      }
    }
  }
  for (const [id, calls] of changesById) {
    if (calls.filter((call) => call.op === "confirm" && isFirstWin(call)).length > 1) yield `${id} was confirmed twice`;
  }
  for (const [id, events] of eventsOf) {
    // A revival begins a hold's life anew.
    const statuses = events.map(({ status }) => status);
    const isRevival = (status, index) => status === "held" && statuses[index - 1] === "expired";
    const once = statuses.filter(
      (status, index) => !isRevival(status, index) && !isRevival(statuses[index + 1], index + 1),
    );
    if (new Set(once).size < once.length) yield `${id} entered one status twice`;
  }
}

export function* answeredMeansCommitted(file) {
  yield* answersAreStored(file);
  yield* changesWereAskedFor(file);
  yield* amendmentsMatch(file);
  yield* markedChangesMatch(file);
}

/** A call with a `mark` gives its key as its reason, by which its events are known. A count may find nothing to change. */
function* markedChangesMatch({ calls, feed }) {
  const eventsByMark = groupBy(feed, ({ data }) => data.reason);
  for (const [mark, tries] of groupBy(calls, (call) => call.mark)) {
    if (!mark) continue;
    const commits = new Set(eventsByMark.get(mark)?.map(({ batch }) => batch)).size;
    const least = Number(tries.some(({ op, code }) => code === "ok" && op !== "setStock"));
    const most = Number(tries.some((call) => isFirstWin(call) || isUncertain(call)));
    if (commits < least || commits > most || tries.filter(isFirstWin).length > 1)
      yield `${describe(tries[0])} took effect ${commits} times, and was told: ${tries.map(({ code }) => code).join(", ")}`;
  }
}

function* answersAreStored({ calls, rows, eventsOf }) {
  for (const call of calls.filter(({ reservation }) => reservation)) {
    const { id, status } = call.reservation;
    const row = rows.get(id);
    const event = eventsOf.get(id)?.find((each) => each.status === status);
    const wanted =
      { reserve: call.confirm ? "confirmed" : status, confirm: "confirmed", release: "released" }[call.op] ?? status;
    if (!row || !event || !CAN_BECOME[status].includes(row.status)) {
      yield `${describe(call)} was told of a ${status} reservation, which is ${row?.status ?? "lost"}`;
    } else if (event.absentAt > call.endedAt) {
      yield `${describe(call)} was answered before its COMMIT`;
    } else if (call.code === "ok" && !CAN_BECOME[wanted].includes(status)) {
      yield `${describe(call)} succeeded, but left its reservation ${status}`;
    } else if (call.op === "reserve" && !isAsAsked(row, call)) {
      yield `${describe(call)} got a reservation that it did not ask for`;
    }
  }
}

function isAsAsked(row, call) {
  return (
    keyOf(row) === keyOf(call) &&
    (call.choices ?? [call.lines]).some((lines) => isSameCart(row.firstLines ?? row.lines, lines))
  );
}

/** Whatever they take of pools. */
function isSameCart(...carts) {
  const [one, other] = carts.map((lines) => lines.filter(({ through }) => !through));
  return [...one, ...other].every(({ sku }) => unitsOf(one, sku) === unitsOf(other, sku));
}

/** Each amendment belongs to a key of its own that won or could not be told, and each key that won has one. */
function* amendmentsMatch({ changesById, amendmentsOf }) {
  for (const [id, calls] of changesById) {
    const amends = calls.filter(({ op }) => op === "amend" || op === "exchange");
    const cartsOf = ({ choices, lines }) => choices ?? [lines];
    for (const carts of [...amends, ...(amendmentsOf.get(id) ?? [])].map(cartsOf)) {
      const isAmong = (lines) => carts.some((cart) => isSameCart(cart, lines));
      const keysThat = (test) => new Set(amends.filter(test).map(({ key }) => key)).size;
      const made = (amendmentsOf.get(id) ?? []).filter(({ lines }) => isAmong(lines)).length;
      const least = keysThat((call) => isFirstWin(call) && cartsOf(call).every(isAmong));
      const most = keysThat((call) => (isFirstWin(call) || isUncertain(call)) && cartsOf(call).some(isAmong));
      if (made < least || made > most) {
        yield `${id} was amended ${made} times to ${JSON.stringify(carts)}, which is not what its callers were told`;
      }
    }
  }
}

/** A refusal moved nothing: every change but an expiry or a queue's grant belongs to a call that won, or could not be told. */
function* changesWereAskedFor({ ledger, eventsOf, reservesByKey, changesById }) {
  const queueOf = new Map(
    ledger.feed.flatMap(({ type, data }) => (type === "entry.granted" ? [[data.reservationId, data.queue]] : [])),
  );
  const callsOf = (id, op) => changesById.get(id)?.filter((call) => call.op === op) ?? [];
  for (const row of ledger.reservations) {
    const events = eventsOf.get(row.id) ?? [];
    if (events.at(-1)?.status !== row.status) yield `${row.id} is ${row.status}, which is not its last event`;
    for (const [index, { status, at }] of events.entries()) {
      if (status === "expired" || (index === 0 && queueOf.has(row.id))) continue;
      // Leaving a queue releases the hold that it granted.
      const leavers = status === "released" ? callsOf(queueOf.get(row.id), "leave") : [];
      const changers = [
        ...ASKED_BY[status].flatMap((op) => callsOf(row.id, op)),
        ...leavers.filter(({ userId }) => userId === row.userId),
      ];
      const makers = row.transferredFrom ? callsOf(row.transferredFrom, "transfer") : reservesByKey.get(keyOf(row));
      const askers = index === 0 ? makers : changers;
      const wasTold = (call) => (isFirstWin(call) || call.code === "refund_due") && call.endedAt >= at;
      if (!askers?.some((call) => call.startedAt <= at && (wasTold(call) || isUncertain(call)))) {
        const replies = askers?.map((call) => call.code).join(", ") || "none";
        yield `${row.id} (${keyOf(row)}) became ${status}, and the replies to that were: ${replies}`;
      }
    }
  }
}
