import { type By, byOf } from "../attribution.js";
import type { CommandRules, OnReservation } from "../command-rules.js";
import { erasedKeyOf, isAlias } from "../ending.js";
import { groupBy } from "../group-by.js";
import type { RefundInput } from "../inputs.js";
import { type StoredLine, toEventLines, toReservation, type WantedLine } from "../records.js";
import { invalidState, refusalAbout, unknownReservation } from "../refusals.js";
import { findReservation, wantReservation } from "../reservation-changes.js";
import { claimsAmong, describeLines, mergeLines } from "../routing.js";
import { nextStatus, unitStateOf } from "../transitions.js";
import type { RefundResult, Units } from "../types.js";
import { returnUnits } from "../units/lines.js";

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

export const refund: CommandRules<Refund, RefundResult> = {
  traffic: "changes",

  reads(rows, command) {
    wantReservation(rows, command);
    rows.want("refunds", keyOf(command));
  },

  decide(ledger, command, claims) {
    const stored = findReservation(ledger.rows, command);
    if (!stored) return unknownReservation();
    const { restock } = command;
    const request = describe(command);
    const earlier = ledger.rows.find("refunds", keyOf(command));
    if (earlier && earlier.request !== request) return refusalAbout(stored, "key_reused");
    if (earlier) return { ok: true, reservation: toReservation(stored), replayed: true };

    const left = stored.lines
      .map(({ sku, quantity, refunded }) => ({ sku, quantity: quantity - refunded, refunded: 0 }))
      .filter((line) => line.quantity > 0);
    const wanted = command.wanted?.map((line) => ({ ...line, sku: storedSkuOf(stored.lines, line.sku) })) ?? left;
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
    ledger.updateReservation(stored, {
      status: to,
      lines: stored.lines.map((line) => without(line, returned)),
      firstLines: stored.firstLines ?? (returned.some(({ units }) => units) ? stored.lines : null),
    });
    ledger.rows.insert("refunds", { ...keyOf(command), request, at: ledger.now });
    for (const [isRestocked, lines] of groupBy(returned, restocks)) {
      if (unitStateOf(from) === "sold") {
        if (isRestocked) ledger.move(userId, claimsAmong(userId, lines, claims), "sold", "available");
        else ledger.writeOff(userId, claimsAmong(userId, lines, claims));
        returnUnits(ledger, lines, claims, isRestocked);
      }
      const shown = toEventLines(lines).map(({ refunded: _refunded, ...line }) => line);
      ledger.report("refunded", stored, from, { lines: shown, restock: isRestocked });
    }
    return { ok: true, reservation: toReservation(stored), replayed: false };
  },
};

function keyOf({ reservationId, userId, idempotencyKey }: Refund): { reservationId: string; idempotencyKey: string } {
  return { reservationId, idempotencyKey: isAlias(userId) ? erasedKeyOf(idempotencyKey) : idempotencyKey };
}

function storedSkuOf(lines: readonly StoredLine[], sku: string): string {
  return lines.find(({ formerSku }) => formerSku === sku)?.sku ?? sku;
}

/** The part of the reservation that a line asks for: the units that it names, and then the last. Null if it lacks one. */
function partOf(lines: readonly StoredLine[], { wishes, ...asked }: WantedLine): StoredLine | null {
  const { units = [], ordinals, secret, formerSku } = lines.find(({ sku }) => sku === asked.sku) ?? {};
  const wanted = { ...asked, ...(formerSku && { formerSku }) };
  const named = wishes?.flatMap((wish) => wish.units ?? []) ?? [];
  if (new Set(named).size < named.length || named.some((id) => !units.includes(id))) return null;
  if (!ordinals) return wanted;
  const ids = [...named, ...units.filter((id) => !named.includes(id)).reverse()].slice(0, wanted.quantity);
  const isIn = (_: unknown, at: number): boolean => ids.includes(units[at] as string);
  return { ...wanted, units: units.filter(isIn), ordinals: ordinals.filter(isIn), ...(secret && { secret }) };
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

/** Stored, and compared with retries as text, so its form must never change. */
function describe({ wanted, restock }: Refund): string {
  return JSON.stringify({ lines: wanted ? describeLines(wanted) : "all", restock });
}
