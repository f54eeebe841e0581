import { isWatched } from "../../../ledger/rulebook.js";
import { wantToTake } from "../limits.js";
import type { OnReservation } from "../on-reservation.js";
import { changed, FORWARDED, onReservation } from "../on-reservation.js";
import { invalidState } from "../refusals.js";
import { deadlineOf, moveUnits, report, updateReservation } from "../reservation-changes.js";
import { takeUnits } from "../seat-lines.js";
import { linesToTake, retakingOf } from "../taking.js";
import { nextStatus } from "../transitions.js";
import type { ExtendResult } from "../types.js";

export type Extend = OnReservation & { kind: "extend"; holdMs: number; revive: boolean };

export const extend = onReservation<Extend, ExtendResult>(
  {
    traffic: "changes",

    readsNext(rows, stored, command, claims) {
      if (command.revive) wantToTake(rows, stored, claims);
    },

    decide(ledger, stored, { holdMs, revive }, claims) {
      const { status: from } = stored;
      if (from === "expired" && claims.some(({ item }) => item.ended === "archived"))
        return invalidState(stored, "extended");
      const expiresAt = deadlineOf(ledger, stored.createdAt, holdMs, claims);
      if (nextStatus(from, "extend", { mayRevive: () => revive && expiresAt > ledger.now }) === null) {
        return invalidState(stored, revive && from === "expired" ? "held for longer than maxHoldMs" : "extended");
      }
      if (from === "expired") {
        const lines = linesToTake(ledger, retakingOf(stored, claims, []));
        if (!Array.isArray(lines)) return lines;
        moveUnits(ledger, stored, claims, "available", "held");
        takeUnits(ledger, lines, claims);
        updateReservation(ledger, stored, { lines });
      } else if (expiresAt <= (stored.expiresAt ?? "")) return changed(stored, true);
      updateReservation(ledger, stored, { status: "held", expiresAt });
      report(ledger, from === "expired" ? "revived" : "extended", stored, from);
      if (isWatched(claims)) ledger.watcher.onChange(ledger, stored, claims);
      return changed(stored, false);
    },
  },
  FORWARDED,
);
