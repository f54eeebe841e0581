import type { CommandRules, OnReservation } from "../command-rules.js";
import type { StoredEntry } from "../queues/types.js";
import { changeStatus, findReservation, wantReservation } from "../reservation-changes.js";

export type LeaveHold = OnReservation & { kind: "leaveHold"; queue: string };

/** Releases a hold and ends its entry in one commit, if it is still that entry's grant. */
export const leaveHold: CommandRules<LeaveHold, { ok: true; entry: StoredEntry | null }> = {
  traffic: "changes",
  reads: wantReservation,

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    const isWatched = claims.some(({ item }) => item.queues.includes(command.queue));
    const entry = isWatched ? ledger.rows.find("entries", command) : undefined;
    if (!stored || entry?.state !== "granted" || entry.reservationId !== stored.id) return { ok: true, entry: null };
    changeStatus(ledger, stored, "released", claims);
    return { ok: true, entry: { ...entry } };
  },
};
