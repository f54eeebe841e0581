import type { CommandRules, OnReservation } from "../command-rules.js";
import { wantToTake } from "../ledger.js";
import { followHold } from "../queues/entries.js";
import { toReservation } from "../records.js";
import { anyNotOnSale, invalidState, unknownReservation } from "../refusals.js";
import { findReservation, linesToRetake, wantReservation } from "../reservation-changes.js";
import { nextStatus } from "../transitions.js";
import type { ExtendResult } from "../types.js";
import { takeUnits } from "../units/lines.js";

export type Extend = OnReservation & { kind: "extend"; holdMs: number; revive: boolean };

export const extend: CommandRules<Extend, ExtendResult> = {
  traffic: "changes",

  reads(rows, command, claims) {
    wantReservation(rows, command);
    if (command.revive) wantToTake(rows, command.userId, claims);
  },

  decide(ledger, { reservationId, holdMs, revive }, claims) {
    const stored = findReservation(ledger.rows, { reservationId });
    if (!stored) return unknownReservation();
    const { status: from, userId } = stored;
    if (from === "expired" && claims.some(({ item }) => item.ended === "archived"))
      return invalidState(stored, "extended");
    const expiresAt = ledger.deadlineOf(stored.createdAt, holdMs, claims);
    if (nextStatus(from, "extend", { mayRevive: () => revive && expiresAt > ledger.now }) === null) {
      return invalidState(stored, revive && from === "expired" ? "held for longer than maxHoldMs" : "extended");
    }
    if (from === "expired") {
      const lines = anyNotOnSale(claims, ledger.now) ?? linesToRetake(ledger, stored, claims);
      if (!Array.isArray(lines)) return lines;
      ledger.move(userId, claims, "available", "held");
      takeUnits(ledger, lines, claims);
      ledger.updateReservation(stored, { lines });
    } else if (expiresAt <= (stored.expiresAt ?? "")) {
      return { ok: true, reservation: toReservation(stored), replayed: true };
    }
    ledger.updateReservation(stored, { status: "held", expiresAt });
    ledger.report(from === "expired" ? "revived" : "extended", stored, from);
    followHold(ledger, stored, claims);
    return { ok: true, reservation: toReservation(stored), replayed: false };
  },
};
