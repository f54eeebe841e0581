import { type By, byOf } from "../../../ledger/events.js";
import { groupBy } from "../../../ledger/group-by.js";
import type { Claim, Draw, Units } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { claimsAmong } from "../../../ledger/routing.js";
import { wantRequest } from "../../items/keyed.js";
import type { WantedLine } from "../cart.js";
import { describeLines, mergeLines } from "../cart.js";
import type { RefundInput } from "../inputs.js";
import type { OnReservation } from "../on-reservation.js";
import { changed, changeOnce, FORWARDED, onReservation, requestKeyOf } from "../on-reservation.js";
import { invalidState, refusalAbout } from "../refusals.js";
import type { StoredReservation } from "../reservation.js";
import { poolUnitsOf, type StoredLine, toEventLines } from "../reservation.js";
import { moveUnits, report, updateReservation, writeOff } from "../reservation-changes.js";
import { returnUnits } from "../seat-lines.js";
import { nextStatus, unitStateOf } from "../transitions.js";
import type { Changed, RefundResult } from "../types.js";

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
): Changed | RefusalOf<"invalid_state" | "over_refund"> {
  const { restock } = command;
  const left = stored.lines
    .map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded, refunded: 0 }))
    .filter((line) => line.quantity > 0);
  const wanted = command.wanted ?? left;
  const { status: from, userId } = stored;
  const to = nextStatus(from, "refund", { leavesNothing: () => covers(wanted, left) });
  if (to === null) return invalidState(stored, "refunded");
  const parts = wanted.map((line) => partOf(stored.lines, line));
  if (left.length === 0 || !covers(left, wanted) || parts.includes(null)) return refusalAbout(stored, "over_refund");

  const returned = parts as StoredLine[];
  // A payment that came too late has no units behind it, and a code that has been shown is never sold again.
  const restocks = (line: StoredLine): boolean =>
    restock &&
    unitStateOf(from) === "sold" &&
    !line.secret &&
    claimsAmong(userId, [line], claims).some(({ item }) => item.ended !== "archived");
  updateReservation(ledger, stored, {
    status: to,
    lines: stored.lines.map((line) => without(line, returned)),
    firstLines: stored.firstLines ?? (returned.some(({ units }) => units) ? stored.lines : null),
  });

  for (const [isRestocked, lines] of groupBy(returned, restocks)) {
    if (unitStateOf(from) === "sold") {
      if (isRestocked) moveUnits(ledger, userId, claimsAmong(userId, lines, claims), "sold", "available");
      else writeOff(ledger, stored, claimsAmong(userId, lines, claims));
      returnUnits(ledger, lines, claims, isRestocked);
    }
    const shown = toEventLines(lines).map(({ refunded: _refunded, ...line }) => line);
    // The sku of an archived pool may be another item's by now.
    const isInUse = ({ itemId }: Draw): boolean =>
      claims.some(({ item }) => item.id === itemId && item.ended !== "archived");
    const pools = poolUnitsOf(lines.map((line) => ({ ...line, pools: line.pools?.filter(isInUse) })));
    report(ledger, "refunded", stored, from, { lines: shown, pools, restock: isRestocked });
  }
  return changed(stored, false);
}

/** The part of the reservation that a line asks for: the units that it names, and then the last. Null if it lacks one. */
function partOf(lines: readonly StoredLine[], { sku, quantity, wishes }: WantedLine): StoredLine | null {
  const line = lines.find((each) => each.sku === sku);
  if (!line) return null;
  const { units = [], ordinals } = line;
  const wanted = { ...line, quantity, refunded: 0 };
  const named = wishes?.flatMap((wish) => wish.units ?? []) ?? [];
  if (new Set(named).size < named.length || named.some((id) => !units.includes(id))) return null;
  if (!ordinals) return wanted;
  const ids = [...named, ...units.filter((id) => !named.includes(id)).reverse()].slice(0, wanted.quantity);
  const isIn = (_: unknown, at: number): boolean => ids.includes(units[at] as string);
  return { ...wanted, units: units.filter(isIn), ordinals: ordinals.filter(isIn) };
}

function without(line: StoredLine, returned: readonly StoredLine[]): StoredLine {
  const part = returned.find(({ sku }) => sku === line.sku);
  const refunded = line.refunded + (part?.quantity ?? 0);
  if (!part?.units || !line.units) return { ...line, refunded };
  const stays = (_: unknown, at: number): boolean => !part.units?.includes(line.units?.[at] as string);
  return { ...line, refunded, units: line.units.filter(stays), ordinals: line.ordinals?.filter(stays) };
}

function covers(lines: readonly Units[], others: readonly Units[]): boolean {
  return others.every(({ sku, quantity }) => (lines.find((line) => line.sku === sku)?.quantity ?? 0) >= quantity);
}
