import type { CommandRules, OnReservation } from "../command-rules.js";
import { invalidState, unknownReservation } from "../refusals.js";
import { changeStatus, findReservation, isOverdue, wantReservation } from "../reservation-changes.js";
import { nextStatus } from "../transitions.js";
import type { ReleaseResult } from "../types.js";

export type Expire = OnReservation & { kind: "expire" };

export const expire: CommandRules<Expire, ReleaseResult> = {
  traffic: "expiries",
  inAnyOrder: true,
  reads: wantReservation,

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    if (!stored) return unknownReservation();
    const to = nextStatus(stored.status, "expire", { isOverdue: () => isOverdue(stored, ledger.now) });
    return to === null ? invalidState(stored, "expired") : changeStatus(ledger, stored, to, claims);
  },
};
