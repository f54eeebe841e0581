import type { CommandRules } from "../../../ledger/command.js";
import type { Claim } from "../../../ledger/item.js";
import { Ledger } from "../../../ledger/ledger.js";
import { madeUpRandom } from "../../../ledger/random.js";
import type { OnItems } from "../../../ledger/routing.js";
import { claimsAmong } from "../../../ledger/routing.js";
import type { Rows } from "../../../ledger/rows.js";
import type { Scan } from "../../../ledger/tables.js";
import { wantToTake } from "../../sales/limits.js";
import { choicesOf } from "../choices.js";
import { changeEntry, reportOn } from "../entries.js";
import { cartsToServe, grantHolds, grantTurns, turnsToOpen, unitsToSell } from "../grants.js";
import { beginGraceIfSilent } from "../presence.js";
import { awaitsDraw, hasEnded, hasStarted } from "../settings.js";
import { ENTRIES, QUEUES } from "../tables.js";
import { keepsPlace } from "../turns.js";
import type { StoredEntry, StoredQueue, StoredState } from "../types.js";

/** Of each kind, in one round. */
const MAX_ENTRIES = 1000;
/** Some of those at the front will turn out to be absent, or over their limit. */
const SPARE_ENTRIES = 50;

export type Grant = OnItems & { kind: "grant"; queue: string };

/** Does what is due in a queue: its draw, the end of turns that have run out, new grants, and its own end. */
export const grant: CommandRules<Grant, { ok: true; changed: boolean }> = {
  // Its rounds have no other commands that move stock, so no cart comes to fit after the entries have been chosen.
  traffic: "grants",

  reads: (rows, { queue: name }) => rows.want(QUEUES, { name }),

  readsNext(rows, { queue: name }, claims, view) {
    const queue = rows.find(QUEUES, { name });
    if (!queue) return;
    const { counts } = queue.tally;
    if (queue.grants === "turn" && counts.granted > 0) {
      wantEntries(rows, queue, "granted", MAX_ENTRIES, { atMost: { dueAt: view.now } });
    }
    wantCancelled(rows, queue, claims);
    if (hasEnded(queue, view.now)) {
      for (const state of ["waiting", "absent"] as const) wantEntries(rows, queue, state, MAX_ENTRIES);
    } else if (counts.waiting > 0 && !awaitsDraw(queue) && hasStarted(queue, view.now)) {
      wantFront(new Ledger(view, madeUpRandom()), queue, claims);
    }
  },

  decide(ledger, { queue: name }, claims) {
    const queue = ledger.rows.find(QUEUES, { name });
    if (!queue || queue.isFinished) return { ok: true, changed: false };
    const eventsBefore = ledger.events.length;
    const isGraceNew = entriesIn(ledger.rows, queue, "waiting").length > 0 && beginGraceIfSilent(ledger, queue);
    const haveReturned = endTurnsThatAreDue(ledger, queue, claims);
    for (const entry of entriesIn(ledger.rows, queue, "waiting", "cancelled"))
      changeEntry(ledger, queue, entry, { state: "lapsed" });
    if (awaitsDraw(queue)) drawIfDue(ledger, queue);
    else if (hasEnded(queue, ledger.now)) end(ledger, queue, claims);
    // Those who are back in their places go first, and the next round will have read them.
    else if (!haveReturned)
      (queue.grants === "turn" ? grantTurns : grantHolds)(
        ledger,
        queue,
        entriesIn(ledger.rows, queue, "waiting"),
        claims,
      );
    return { ok: true, changed: isGraceNew || ledger.events.length > eventsBefore };
  },
};

function wantEntries(
  rows: Rows,
  queue: StoredQueue,
  state: StoredState,
  limit: number,
  more: Partial<Scan> = {},
): void {
  const equal = { queue: [queue.name], state: [state], ...more.equal };
  rows.wantScan(ENTRIES, { name: `${state} ${queue.name}`, ...more, equal, orderBy: ["bucket", "place"], limit });
}

/** Those that were read in this state, and that no earlier command of the round has taken out of it. */
function entriesIn(rows: Rows, queue: StoredQueue, state: StoredState, scan: string = state): StoredEntry[] {
  const name = `${scan} ${queue.name}`;
  return rows.hasScanned(name) ? rows.scanned(ENTRIES, name).filter((entry) => entry.state === state) : [];
}

/** An entry that waits for a cancelled item would wait for ever, and in a strict list so would all behind it. */
function wantCancelled(rows: Rows, queue: StoredQueue, claims: readonly Claim[]): void {
  if (!claims.some(({ item }) => item.ended)) return;
  const cart = Object.entries(queue.tally.carts).flatMap(([number, { lines }]) =>
    choicesOf(lines).every((choice) => claimsAmong("", choice, claims).some(({ item }) => item.ended))
      ? Number(number)
      : [],
  );
  if (cart.length > 0)
    wantEntries(rows, queue, "waiting", MAX_ENTRIES, { name: `cancelled ${queue.name}`, equal: { cart } });
}

function wantFront(ledger: Ledger, queue: StoredQueue, claims: readonly Claim[]): void {
  const { rows } = ledger;
  const available = claims.reduce((sum, { item }) => sum + ledger.stockOf(item).available, 0);
  const limitFor = (grants: number): number => Math.min(MAX_ENTRIES, grants + SPARE_ENTRIES);
  if (queue.grants === "turn") {
    const open = turnsToOpen(ledger, queue, claims);
    if (open > 0) wantEntries(rows, queue, "waiting", limitFor(open));
    return;
  }
  const cart = cartsToServe(ledger, queue, claims);
  if (cart.length > 0)
    wantEntries(rows, queue, "waiting", limitFor(available), queue.strict ? {} : { equal: { cart } });
  for (const entry of entriesIn(rows, queue, "waiting")) wantToTake(rows, entry, claims);
}

/** Returns whether anybody is back in line. */
function endTurnsThatAreDue(ledger: Ledger, queue: StoredQueue, claims: readonly Claim[]): boolean {
  const due = entriesIn(ledger.rows, queue, "granted");
  const isSelling = due.length > 0 && unitsToSell(ledger, queue, claims) > 0;
  for (const entry of due) {
    // A turn that its user has not come to see goes to the next, and they keep their place.
    if ((entry.grantedUntil as string) > ledger.now)
      changeEntry(ledger, queue, entry, { state: "absent", grantedUntil: null });
    else if (keepsPlace(queue, entry, isSelling, ledger.now)) {
      const dueAt = queue.absentAfterMs > 0 ? ledger.timeIn(queue.absentAfterMs) : null;
      changeEntry(ledger, queue, entry, { state: "waiting", grantedUntil: null, dueAt });
    } else changeEntry(ledger, queue, entry, { state: "lapsed" });
  }
  return due.some(({ state }) => state === "waiting");
}

function drawIfDue(ledger: Ledger, queue: StoredQueue): void {
  if ((queue.drawAt as string) > ledger.now) return;
  ledger.rows.update(QUEUES, queue, { isDrawn: true });
  reportOn(ledger, queue, "queue.drawn", { seed: queue.seed });
}

function end(ledger: Ledger, queue: StoredQueue, claims: readonly Claim[]): void {
  for (const state of ["waiting", "absent"] as const) {
    for (const entry of entriesIn(ledger.rows, queue, state)) changeEntry(ledger, queue, entry, { state: "lapsed" });
  }
  const { waiting, absent, granted } = queue.tally.counts;
  if (waiting + absent + granted > 0) return;
  ledger.rows.update(QUEUES, queue, { isFinished: true });
  for (const stock of claims.map(({ item }) => ledger.stockOf(item))) {
    stock.update({ ...stock.item, queues: stock.item.queues.filter((name) => name !== queue.name) });
  }
  reportOn(ledger, queue, "queue.finished", {});
}
