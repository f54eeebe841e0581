import type { OnReservation } from "../on-reservation.js";
import { FORWARDED, onReservation } from "../on-reservation.js";
import { invalidState } from "../refusals.js";
import { changeStatus, isOverdue } from "../reservation-changes.js";
import { nextStatus } from "../transitions.js";
import type { ReleaseResult } from "../types.js";

export type Release = OnReservation & { kind: "release" };
export type Expire = OnReservation & { kind: "expire" };

export const release = onReservation<Release, ReleaseResult>(
  {
    traffic: "changes",

    decide(ledger, stored, _command, claims) {
      const to = nextStatus(stored.status, "release", {});
      return to === null ? invalidState(stored, "released") : changeStatus(ledger, stored, to, claims);
    },
  },
  FORWARDED,
);

export const expire = onReservation<Expire, ReleaseResult>(
  {
    traffic: "expiries",
    inAnyOrder: true,

    decide(ledger, stored, _command, claims) {
      const to = nextStatus(stored.status, "expire", { isOverdue: () => isOverdue(stored, ledger.now) });
      return to === null ? invalidState(stored, "expired") : changeStatus(ledger, stored, to, claims);
    },
  },
  FORWARDED,
);
