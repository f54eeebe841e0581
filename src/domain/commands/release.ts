import type { CommandRules, OnReservation } from "../command-rules.js";
import { invalidState, unknownReservation } from "../refusals.js";
import { changeStatus, findReservation, wantReservation } from "../reservation-changes.js";
import { nextStatus } from "../transitions.js";
import type { ReleaseResult } from "../types.js";

export type Release = OnReservation & { kind: "release" };

export const release: CommandRules<Release, ReleaseResult> = {
  traffic: "changes",
  reads: wantReservation,

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    if (!stored) return unknownReservation();
    const to = nextStatus(stored.status, "release", {});
    return to === null ? invalidState(stored, "released") : changeStatus(ledger, stored, to, claims);
  },
};
