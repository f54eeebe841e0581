import type { CommandRules } from "../../../ledger/command.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import type { OnReservation } from "../../sales/on-reservation.js";
import { onReservation } from "../../sales/on-reservation.js";
import { changeStatus } from "../../sales/reservation-changes.js";
import { changeEntry, isLive, wantEntry } from "../entries.js";
import { unknownEntry, unknownQueue } from "../refusals.js";
import { ENTRIES, QUEUES } from "../tables.js";
import type { OnEntry, StoredEntry } from "../types.js";

export type Leave = OnEntry & { kind: "leave" };

/** An entry that is still `granted` has a hold, which takes `leaveHold` and the locks on its items. */
export type Left = { ok: true; entry: StoredEntry; replayed: boolean } | RefusalOf<"unknown_queue" | "unknown_entry">;

export const leave: CommandRules<Leave, Left> = {
  traffic: "entries",
  reads: wantEntry,

  decide(ledger, command) {
    const [queue, entry] = [ledger.rows.find(QUEUES, { name: command.queue }), ledger.rows.find(ENTRIES, command)];
    if (!queue || !entry) return queue ? unknownEntry(command.queue) : unknownQueue(command.queue);
    const replayed = !isLive(entry);
    if (!replayed && entry.reservationId === null) changeEntry(ledger, queue, entry, { state: "left" });
    return { ok: true, entry: { ...entry }, replayed };
  },
};

export type LeaveHold = OnReservation & { kind: "leaveHold"; queue: string };

/** Releases a hold and ends its entry in one commit, if it is still that entry's grant. */
export const leaveHold = onReservation<LeaveHold, { ok: true; entry: StoredEntry | null }>({
  traffic: "changes",

  decide(ledger, stored, command, claims) {
    const isWatched = claims.some(({ item }) => item.queues.includes(command.queue));
    const entry = isWatched ? ledger.rows.find(ENTRIES, command) : undefined;
    if (entry?.state !== "granted" || entry.reservationId !== stored.id) return { ok: true, entry: null };
    changeStatus(ledger, stored, "released", claims);
    return { ok: true, entry: { ...entry } };
  },
});
