import type { StockgateError } from "../../../ledger/errors.js";
import type { Claim } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import { claimsAmong } from "../../../ledger/routing.js";
import { isWatched } from "../../../ledger/rulebook.js";
import { wantRequest } from "../../items/keyed.js";
import type { WantedLine } from "../cart.js";
import { describeLines, isSameCart, mergeLines } from "../cart.js";
import type { AmendInput } from "../inputs.js";
import type { OnReservation } from "../on-reservation.js";
import { changed, changeOnce, FORWARDED, onReservation, requestKeyOf } from "../on-reservation.js";
import { invalidState } from "../refusals.js";
import { poolUnitsOf, type StoredReservation, toEventLines } from "../reservation.js";
import { moveUnits, report, updateReservation } from "../reservation-changes.js";
import { returnUnits, takeUnits } from "../seat-lines.js";
import { hasOtherUnits, linesToTake, surplusOf, wantToTake } from "../taking.js";
import type { AmendResult } from "../types.js";

type Request = {
  kind: "amend";
  idempotencyKey: string;
  /** The whole new cart, merged by sku. Its items are locked together with the old cart's. */
  newLines: WantedLine[];
};

export type Amend = OnReservation & Request;

export function toAmend({ idempotencyKey, lines }: AmendInput): Request {
  return { kind: "amend", idempotencyKey, newLines: mergeLines(lines) };
}

export const amend = onReservation<Amend, AmendResult>(
  {
    traffic: "changes",

    reads(rows, command, claims) {
      wantRequest(rows, requestKeyOf(command));
      wantToTake(rows, command.userId, claims);
    },

    decide(ledger, stored, command, claims) {
      const request = JSON.stringify(describeLines(command.newLines));
      return changeOnce(ledger, stored, requestKeyOf(command), request, () =>
        replaceCart(ledger, stored, command.newLines, claims),
      );
    },
  },
  FORWARDED,
);

function replaceCart(
  ledger: Ledger,
  stored: StoredReservation,
  newLines: WantedLine[],
  claims: readonly Claim[],
): AmendResult | StockgateError {
  if (stored.status !== "held") return invalidState(stored, "amended");
  const { userId, lines: previousLines } = stored;
  const [before, after] = [claimsAmong(userId, previousLines, claims), claimsAmong(userId, newLines, claims)];
  const more = surplusOf(after, before);
  const lifeMs = Date.parse(stored.expiresAt as string) - Date.parse(stored.createdAt);
  if (more.some(({ item }) => lifeMs > (item.maxHoldMs ?? lifeMs)))
    return invalidState(stored, "given an item whose maxHoldMs it outlasts");
  const lines = linesToTake(ledger, {
    userId,
    lines: newLines,
    claims: after,
    owned: { lines: previousLines, claims: before },
  });
  if (!Array.isArray(lines)) return lines;
  if (isSameCart(previousLines, lines) && !lines.some((line) => hasOtherUnits(line, previousLines)))
    return changed(stored, true);

  moveUnits(ledger, userId, surplusOf(before, after), "held", "available");
  moveUnits(ledger, userId, more, "available", "held");
  returnUnits(ledger, previousLines, before);
  takeUnits(ledger, lines, after);
  if (isWatched(more)) ledger.watcher.onWin(ledger, stored, more);

  updateReservation(ledger, stored, { lines, firstLines: stored.firstLines ?? previousLines });
  report(ledger, "amended", stored, "held", {
    previousLines: toEventLines(previousLines),
    previousPools: poolUnitsOf(previousLines),
  });
  if (isWatched(claims)) ledger.watcher.onChange(ledger, stored, claims);
  return changed(stored, false);
}
