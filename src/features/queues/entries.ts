import type { NewEvent } from "../../ledger/events.js";
import type { Claim } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Rows } from "../../ledger/rows.js";
import type { Line } from "../sales/inputs.js";
import type { StoredReservation } from "../sales/reservation.js";
import type { ReservationStatus } from "../sales/types.js";
import { paceAfterDeparture } from "./places.js";
import { ENTRIES, QUEUES } from "./tables.js";
import type { StoredEntry, StoredQueue, StoredState, Tally } from "./types.js";

// Every change of an entry goes through here, which keeps its queue's tally and the feed in step with it.

const STATE_AFTER_HOLD: Partial<Record<ReservationStatus, StoredState>> = {
  confirmed: "done",
  expired: "lapsed",
  released: "left",
  refund_due: "lapsed",
};

export function isLive({ state }: StoredEntry): boolean {
  return state === "waiting" || state === "absent" || state === "granted";
}

/** The queue is declared first, so that it is locked before the entry is read. */
export function wantEntry(rows: Rows, key: { queue: string; userId: string }): void {
  rows.want(QUEUES, { name: key.queue });
  rows.want(ENTRIES, key);
}

/** The queues that watch any of these items. */
export function queuesOver(rows: Rows, claims: readonly Claim[]): StoredQueue[] {
  const names = new Set(claims.flatMap(({ item }) => item.queues));
  return [...names].flatMap((name) => rows.find(QUEUES, { name }) ?? []);
}

export function reportOn(ledger: Ledger, queue: StoredQueue, type: string, data: object): void {
  const event: NewEvent = { type, data: { queue: queue.name, ...data } };
  ledger.events.push(event);
  if (queue.rehearsal) ledger.rehearsedEvents.add(event);
}

/** The round's own copy, which may be changed in place. */
export function tallyToChange({ rows }: Ledger, queue: StoredQueue): Tally {
  if (rows.asRead(QUEUES, queue)?.tally === queue.tally) {
    rows.update(QUEUES, queue, { tally: structuredClone(queue.tally) });
  }
  return queue.tally;
}

function count(tally: Tally, { state, bucket, cart }: StoredEntry, change: 1 | -1): void {
  tally.counts[state] += change;
  if (state !== "waiting") return;
  tally.buckets[bucket] = (tally.buckets[bucket] ?? 0) + change;
  if (tally.buckets[bucket] === 0) delete tally.buckets[bucket];
  const wanted = tally.carts[cart];
  if (wanted) wanted.waiting += change;
  if (wanted?.waiting === 0) delete tally.carts[cart];
}

/** A user has one row in a queue, so a new entry takes the place of one that has ended. */
export function addEntry(ledger: Ledger, queue: StoredQueue, entry: StoredEntry, ended?: StoredEntry): StoredEntry {
  const tally = tallyToChange(ledger, queue);
  count(tally, entry, 1);
  if (ended) count(tally, ended, -1);
  if (ended) ledger.rows.update(ENTRIES, ended, { ...entry, token: ended.token });
  else ledger.rows.insert(ENTRIES, entry);
  reportOn(ledger, queue, "entry.joined", { userId: entry.userId, wanted: entry.wanted ?? undefined });
  return ended ?? entry;
}

/** A waiting entry keeps its place, and waits for another cart from now on. */
export function changeCart(ledger: Ledger, queue: StoredQueue, entry: StoredEntry, cart: number, wanted: Line[]): void {
  const tally = tallyToChange(ledger, queue);
  count(tally, { ...entry, cart }, 1);
  count(tally, entry, -1);
  ledger.rows.update(ENTRIES, entry, { cart, wanted });
  reportOn(ledger, queue, "entry.changed", { userId: entry.userId, wanted });
}

export function changeEntry(
  ledger: Ledger,
  queue: StoredQueue,
  entry: StoredEntry,
  changes: Partial<StoredEntry> & Pick<StoredEntry, "state">,
): void {
  const tally = tallyToChange(ledger, queue);
  const { state } = changes;
  // A waiting room moves as fast as its turns end. The grants with which it opens would make it look quicker.
  const movesQueue =
    queue.grants === "turn"
      ? entry.state === "granted" && state !== "waiting" && state !== "absent"
      : state === "granted";
  if (movesQueue) tally.pace = paceAfterDeparture(tally.pace, Date.parse(ledger.now));
  count(tally, entry, -1);
  ledger.rows.update(ENTRIES, entry, changes);
  count(tally, entry, 1);
  const { userId, grantedUntil, reservationId } = entry;
  const type = state === "absent" ? "passed_over" : state === "waiting" ? "returned" : state;
  reportOn(ledger, queue, `entry.${type}`, { userId, grantedUntil, reservationId });
}

/** The user's open turns for any of these items. */
function turnsOf(rows: Rows, userId: string, claims: readonly Claim[]): [StoredQueue, StoredEntry][] {
  const turns: [StoredQueue, StoredEntry][] = [];
  for (const queue of queuesOver(rows, claims)) {
    const entry = rows.find(ENTRIES, { queue: queue.name, userId });
    if (
      queue.grants === "turn" &&
      entry?.state === "granted" &&
      claims.some(({ item }) => queue.skus.includes(item.sku))
    )
      turns.push([queue, entry]);
  }
  return turns;
}

export function identitiesOfTurns(rows: Rows, userId: string, claims: readonly Claim[]): string[] {
  return turnsOf(rows, userId, claims).flatMap(([, entry]) => entry.identities ?? []);
}

/** After a win. */
export function endTurns(ledger: Ledger, { id, userId }: StoredReservation, claims: readonly Claim[]): void {
  for (const [queue, entry] of turnsOf(ledger.rows, userId, claims))
    changeEntry(ledger, queue, entry, { state: "done", reservationId: id });
}

/** After a change of a reservation. An entry that was granted a hold lasts as long as that does, on the queue's items. */
export function followHold(ledger: Ledger, stored: StoredReservation, claims: readonly Claim[]): void {
  for (const queue of queuesOver(ledger.rows, claims)) {
    const entry = ledger.rows.find(ENTRIES, { queue: queue.name, userId: stored.userId });
    if (entry?.state !== "granted" || entry.reservationId !== stored.id) continue;
    const state = stored.lines.some(({ sku }) => queue.skus.includes(sku)) ? STATE_AFTER_HOLD[stored.status] : "left";
    if (state) changeEntry(ledger, queue, entry, { state });
    else ledger.rows.update(ENTRIES, entry, { grantedUntil: stored.expiresAt });
  }
}
