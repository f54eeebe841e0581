import type { CommandRules } from "../../../ledger/command.js";
import type { Claim } from "../../../ledger/item.js";
import type { OnItems } from "../../../ledger/routing.js";
import { claimsAmong } from "../../../ledger/routing.js";
import type { Rows } from "../../../ledger/rows.js";
import { REQUESTS } from "../../items/tables.js";
import { tallyToChange } from "../../queues/entries.js";
import { ENTRIES, QUEUES, SHARERS } from "../../queues/tables.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import type { StoredReservation } from "../../sales/reservation.js";
import { countedLines } from "../../sales/reservation.js";
import { RESERVATIONS, USER_TOTALS } from "../../sales/storage/rows.js";

const ENTRIES_AT_ONCE = 500;

export type PruneReservation = OnReservation & { kind: "pruneReservation"; before: string };

/** The audit of an item that is still in use counts its sales. */
export function isPrunable(stored: StoredReservation, claims: readonly Claim[], before: string): boolean {
  const { status, updatedAt, userId } = stored;
  const isCounted =
    status === "confirmed" &&
    claimsAmong(userId, countedLines(stored), claims).some(({ item, units }) => units > 0 && item.ended !== "archived");
  return updatedAt < before && status !== "held" && status !== "refund_due" && !isCounted;
}

/** Only the request of a transfer keeps an id. */
function giftsOf(rows: Rows, { id }: StoredReservation): { id: string }[] {
  return rows
    .scanned(REQUESTS, id)
    .flatMap(({ result }) => (result && "id" in result ? { id: String(result.id) } : []));
}

export const pruneReservation = onReservation<PruneReservation, { ok: true; count: number }>({
  traffic: "changes",

  reads(rows, { reservationId: subject }) {
    rows.wantScan(REQUESTS, {
      name: subject,
      equal: { subject: [subject] },
      orderBy: ["keyDigest"],
      limit: Number.MAX_SAFE_INTEGER,
    });
  },

  readsNext(rows, stored) {
    for (const gift of giftsOf(rows, stored)) rows.want(RESERVATIONS, gift);
  },

  decide({ rows }, stored, { before }, claims) {
    const isRehearsed = claims.some(({ item }) => item.rehearsal);
    // What is owed for a gift is owed on the first payment, so every giver on the way to it stays.
    const hasGifts = giftsOf(rows, stored).some((gift) => rows.has(RESERVATIONS, gift));
    if (!isRehearsed && (hasGifts || !isPrunable(stored, claims, before))) return { ok: true, count: 0 };
    const { id: reservationId, userId } = stored;
    rows.remove(RESERVATIONS, stored);
    for (const request of rows.scanned(REQUESTS, reservationId)) rows.remove(REQUESTS, request);
    for (const { item } of claims) {
      if (isRehearsed || item.ended === "archived") rows.remove(USER_TOTALS, { itemId: item.id, userId });
    }
    return { ok: true, count: 1 };
  },
});

export type ShrinkQueue = OnItems & { kind: "shrinkQueue"; queue: string };

/** Keeps a finished queue's counts in step with its entries, and deletes it with the last of them. */
export const shrinkQueue: CommandRules<ShrinkQueue, { ok: true; isGone: boolean }> = {
  traffic: "entries",

  reads(rows, { queue: name }) {
    rows.want(QUEUES, { name });
    rows.wantScan(ENTRIES, {
      name: `prune ${name}`,
      equal: { queue: [name] },
      orderBy: ["state", "bucket", "place"],
      limit: ENTRIES_AT_ONCE,
    });
  },

  decide(ledger, { queue: name }) {
    const { rows } = ledger;
    const queue = rows.find(QUEUES, { name });
    if (!queue?.isFinished) return { ok: true, isGone: true };
    const some = rows.scanned(ENTRIES, `prune ${name}`);
    for (const entry of some.filter((each) => rows.find(ENTRIES, each))) {
      tallyToChange(ledger, queue).counts[entry.state] -= 1;
      for (const identity of entry.identities ?? []) rows.remove(SHARERS, { queue: name, identity });
      rows.remove(ENTRIES, entry);
    }
    const isGone = some.length < ENTRIES_AT_ONCE;
    if (isGone) rows.remove(QUEUES, queue);
    return { ok: true, isGone };
  },
};
