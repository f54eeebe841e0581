import type { CommandRules } from "../../../ledger/command.js";
import type { OnLines } from "../../../ledger/routing.js";
import { claimsAmong } from "../../../ledger/routing.js";
import type { Table } from "../../../ledger/tables.js";
import { isLive, wantEntry } from "../../queues/entries.js";
import { share, wantSharers } from "../../queues/sharers.js";
import { ENTRIES } from "../../queues/tables.js";
import type { OnEntry } from "../../queues/types.js";
import { countForLimits } from "../../sales/limits.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import { countedLines } from "../../sales/reservation.js";
import { RECENT_TAKES, RESERVATIONS, USER_TOTALS } from "../../sales/storage/rows.js";

export type Erased = { ok: true; count: number };

export type EraseReservation = OnReservation & { kind: "eraseReservation"; of: string; alias: string };

/** The units that count towards limits move with their reservation, so the audit holds after every step. */
export const eraseReservation = onReservation<EraseReservation, Erased>({
  traffic: "changes",
  // The alias has another home shard.
  locksAllShards: true,

  decide(ledger, stored, { of: userId, alias }, claims) {
    if (stored.userId !== userId || stored.status === "held") return { ok: true, count: 0 };
    const erased = { ...stored, userId: alias, idempotencyKey: stored.id, metadata: null, identities: null };
    const counted = stored.status === "confirmed" ? claimsAmong(userId, countedLines(stored), claims) : [];
    countForLimits(ledger, stored, counted, -1);
    for (const { item, units } of counted) ledger.rows.add(USER_TOTALS, { itemId: item.id, userId: alias, units });
    ledger.rows.remove(RESERVATIONS, stored);
    ledger.rows.insert(RESERVATIONS, erased);
    return { ok: true, count: 1 };
  },
});

export type EraseTotal = OnLines & { kind: "eraseTotal" };

/** A total that is not 0 belongs to a purchase that the user has made meanwhile, unless its item has been archived. */
export const eraseTotal: CommandRules<EraseTotal, { ok: true }> = {
  traffic: "changes",
  // The `userId` may be an identity, which has no home shard.
  locksAllShards: true,

  goesLast: true,

  reads(rows, { userId }, claims) {
    for (const { item } of claims) rows.want(USER_TOTALS, { itemId: item.id, userId });
  },

  decide({ rows }, { userId }, claims) {
    for (const { item } of claims) {
      const total = rows.find(USER_TOTALS, { itemId: item.id, userId });
      if (total && (total.units === 0 || item.ended === "archived"))
        for (const table of [USER_TOTALS, RECENT_TAKES]) rows.remove(table as Table, { itemId: item.id, userId });
    }
    return { ok: true };
  },
};

export type EraseEntry = OnEntry & { kind: "eraseEntry"; alias: string };

/** The row stays, since its queue counts it. In a draw its place is a hash of the id, and only a live entry needs one. */
export const eraseEntry: CommandRules<EraseEntry, Erased> = {
  traffic: "entries",
  reads: wantEntry,
  readsNext: (rows, command) => wantSharers(rows, command),

  decide({ rows }, command) {
    const entry = rows.find(ENTRIES, command);
    if (!entry || isLive(entry)) return { ok: true, count: 0 };
    const { alias } = command;
    share(rows, command);
    rows.remove(ENTRIES, entry);
    rows.insert(ENTRIES, { ...entry, userId: alias, token: alias.slice(-24), place: 0, bucket: 0, identities: null });
    return { ok: true, count: 1 };
  },
};
