import type { StockgateError } from "../../../ledger/errors.js";
import { type By, byOf } from "../../../ledger/events.js";
import { groupBy } from "../../../ledger/group-by.js";
import type { Claim } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { claimsAmong } from "../../../ledger/routing.js";
import { wantRequest } from "../../items/keyed.js";
import type { WantedLine } from "../cart.js";
import { describeLines, mergeLines } from "../cart.js";
import type { RefundInput } from "../inputs.js";
import { linesWithout, partsOf } from "../line-parts.js";
import type { OnReservation } from "../on-reservation.js";
import { changed, changeOnce, FORWARDED, onReservation, requestKeyOf } from "../on-reservation.js";
import { invalidState, refusalAbout } from "../refusals.js";
import type { StoredReservation } from "../reservation.js";
import { countedQuantityOf, livePoolUnitsOf, type StoredLine, toEventLines } from "../reservation.js";
import { moveUnits, report, updateReservation, writeOff } from "../reservation-changes.js";
import { returnUnits } from "../seat-lines.js";
import { nextStatus, unitStateOf } from "../transitions.js";
import type { Changed, RefundResult, ReservationStatus } from "../types.js";

type Request = {
  kind: "refund";
  idempotencyKey: string;
  /** Merged by sku. Null asks for all that is left. */
  wanted: WantedLine[] | null;
  restock: boolean;
};

export type Refund = OnReservation & Request;

export function toRefund({ idempotencyKey, lines, restock, ...input }: RefundInput): Request & { by: By } {
  const wanted = lines ? mergeLines(lines) : null;
  return { kind: "refund", idempotencyKey, wanted, restock: restock ?? true, by: byOf(input) };
}

export const refund = onReservation<Refund, RefundResult>(
  {
    traffic: "changes",
    reads: (rows, command) => wantRequest(rows, requestKeyOf(command)),

    decide(ledger, stored, command, claims) {
      const { wanted, restock } = command;
      const request = JSON.stringify({ lines: wanted ? describeLines(wanted) : "all", restock });
      return changeOnce(ledger, stored, requestKeyOf(command), request, () =>
        refundLines(ledger, stored, command, claims),
      );
    },
  },
  FORWARDED,
);

export function refundLines(
  ledger: Ledger,
  stored: StoredReservation,
  command: Pick<Refund, "wanted" | "restock">,
  claims: readonly Claim[],
): Changed | RefusalOf<"invalid_state" | "over_refund"> | StockgateError {
  const [{ restock }, { status: from, userId }] = [command, stored];
  if (nextStatus(from, "refund", {}) === null) return invalidState(stored, "refunded");
  const returned = partsOf(stored.lines, command.wanted);
  if (!Array.isArray(returned)) return returned ?? refusalAbout(stored, "over_refund");
  const rest = linesWithout(stored.lines, returned, "refunded");
  // One that has given units away stays confirmed, since those still count towards its user's limits.
  const to = nextStatus(from, "refund", {
    leavesNothing: () => rest.every((line) => countedQuantityOf(line) === 0),
  }) as ReservationStatus;
  // A payment that came too late has no units behind it, and a code that has been shown is never sold again.
  const restocks = (line: StoredLine): boolean =>
    restock &&
    unitStateOf(from) === "sold" &&
    !line.secret &&
    claimsAmong(userId, [line], claims).some(({ item }) => item.ended !== "archived");
  updateReservation(ledger, stored, {
    status: to,
    lines: rest,
    firstLines: stored.firstLines ?? (returned.some(({ units }) => units) ? stored.lines : null),
  });

  for (const [isRestocked, lines] of groupBy(returned, restocks)) {
    if (unitStateOf(from) === "sold") {
      if (isRestocked) moveUnits(ledger, stored, claimsAmong(userId, lines, claims), "sold", "available");
      else writeOff(ledger, stored, claimsAmong(userId, lines, claims));
      returnUnits(ledger, lines, claims, isRestocked);
    }
    const shown = toEventLines(lines).map(({ refunded: _refunded, ...line }) => line);
    const pools = livePoolUnitsOf(lines, claims);
    report(ledger, "refunded", stored, from, {
      lines: shown,
      pools,
      restock: isRestocked,
      paidBy: stored.transfer?.paidBy,
    });
  }
  return changed(stored, false);
}
