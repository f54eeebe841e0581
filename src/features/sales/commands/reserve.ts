import type { CommandRules, Snapshot } from "../../../ledger/command.js";
import { type Claim, sumOf } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { anyNotOnSale, soldOut } from "../../../ledger/refusals.js";
import { isWatched } from "../../../ledger/rulebook.js";
import { DEFAULT_HOLD_MS } from "../../../ledger/values.js";
import type { WantedLine } from "../cart.js";
import { isSameCart, mergeLines } from "../cart.js";
import type { ReserveInput } from "../inputs.js";
import { changed, settleFence, showArchived, subjectForWriter } from "../on-reservation.js";
import { takePayment } from "../payments.js";
import { invalidState, refusalAbout } from "../refusals.js";
import type { StoredLine, StoredReservation } from "../reservation.js";
import { createReservation, type Order, report } from "../reservation-changes.js";
import { RESERVATIONS_BY_KEY } from "../storage/rows.js";
import { linesToTake, wantToTake } from "../taking.js";
import { isPaid, unitStateOf } from "../transitions.js";
import type { ReserveResult } from "../types.js";

export type Reserve = Order & { kind: "reserve"; lines: WantedLine[] };

export function toReserve(input: ReserveInput): Reserve {
  return {
    kind: "reserve",
    userId: String(input.userId),
    idempotencyKey: input.idempotencyKey,
    lines: mergeLines(input.lines),
    holdMs: input.holdMs ?? DEFAULT_HOLD_MS,
    confirm: input.confirm ?? false,
    paymentId: input.paymentId ?? null,
    // A copy, since the caller may change theirs while the call waits.
    metadata: input.metadata ? JSON.parse(JSON.stringify(input.metadata)) : null,
  };
}

/** The request with the items that its key has won in place of their skus. Null if it names any other. */
export function onItemsWon(command: Reserve, earlier: StoredReservation): Reserve | null {
  const won = [...earlier.lines, ...(earlier.firstLines ?? [])];
  const lines = command.lines.flatMap((line) => {
    const same = won.find(({ sku }) => sku === line.sku);
    return same ? { ...line, itemId: same.itemId, pools: same.pools } : [];
  });
  return lines.length === command.lines.length ? { ...command, lines } : null;
}

export const reserve: CommandRules<Reserve, ReserveResult> = {
  traffic: "purchases",

  reads(rows, command, claims) {
    rows.want(RESERVATIONS_BY_KEY, command);
    wantToTake(rows, command.userId, claims);
  },

  decide(ledger, command, claims) {
    const earlier = ledger.rows.find(RESERVATIONS_BY_KEY, command);
    if (earlier) return refusalIfArchived(earlier, claims) ?? retry(ledger, command, showArchived(earlier, claims));
    const lines = linesToTake(ledger, { userId: command.userId, lines: command.lines, claims });
    if (!Array.isArray(lines)) return lines;
    const stored = createReservation(ledger, command, lines, claims);
    if (isWatched(claims)) ledger.watcher.onWin(ledger, stored, claims);
    return changed(stored, false);
  },

  subjectForWriter,
  settleFence: (ledger, fence, answer, command) =>
    settleFence(ledger, fence, answer, ledger.rows.find(RESERVATIONS_BY_KEY, command)),

  screen: { reads: (rows, command) => rows.want(RESERVATIONS_BY_KEY, command), decide: screen },
};

/** The same checks as `decide`, in the same order. */
function screen({ rows, items, now }: Snapshot, command: Reserve, claims: readonly Claim[]): ReserveResult | null {
  const earlier = rows.find(RESERVATIONS_BY_KEY, command);
  if (earlier)
    return (
      refusalIfArchived(earlier, claims) ??
      (bringsPayment(command, earlier) ? null : replay(command, showArchived(earlier, claims)))
    );
  const refusal = anyNotOnSale(claims, now);
  if (refusal) return refusal;
  for (const { item, units } of claims) {
    const shards = items.get(item.id)?.shards;
    if (shards && sumOf(shards, "available") < units) return soldOut(item.sku, shards);
  }
  return null;
}

/** The same skus may name other items by now. */
function refusalIfArchived(earlier: StoredReservation, claims: readonly Claim[]): RefusalOf<"key_reused"> | null {
  const isReplaced = ({ sku, itemId }: StoredLine): boolean =>
    claims.some(({ item }) => item.sku === sku && item.id !== itemId);
  return earlier.lines.some(isReplaced) ? refusalAbout(earlier, "key_reused") : null;
}

function retry(ledger: Ledger, command: Reserve, earlier: StoredReservation): ReserveResult {
  if (!bringsPayment(command, earlier)) return replay(command, earlier);
  const alreadyPaid = takePayment(ledger, earlier, command.paymentId);
  if (!alreadyPaid) report(ledger, "payment_added", earlier, earlier.status);
  return alreadyPaid ?? replay(command, earlier);
}

function replay(command: Reserve, earlier: StoredReservation): ReserveResult {
  if (!isSameRequest(command, earlier)) return refusalAbout(earlier, "key_reused");
  // A success here would have the shop charge for a dead hold.
  if (unitStateOf(earlier.status) === "available") return invalidState(earlier, "reserved again with the same key");
  return changed(earlier, true);
}

function isSameRequest({ confirm, lines }: Reserve, earlier: StoredReservation): boolean {
  const first = earlier.firstLines ?? earlier.lines;
  // A guess at a secret unit must not be told from a wrong one.
  const hasNamedUnits = ({ sku, wishes = [] }: WantedLine): boolean => {
    const { units, secret } = first.find((line) => line.sku === sku) ?? {};
    return wishes.flatMap((wish) => wish.units ?? []).every((id) => !secret && units?.includes(id));
  };
  return confirm === earlier.confirmedAtOnce && isSameCart(lines, first) && lines.every(hasNamedUnits);
}

/** A retry has something to record if it confirms with a new payment, or names the first for an unpaid hold. */
function bringsPayment(command: Reserve, earlier: StoredReservation): boolean {
  if (command.paymentId === null || command.paymentId === earlier.paymentId) return false;
  const isFirstNamed = earlier.paymentId === null && !isPaid(earlier.status);
  return (command.confirm || isFirstNamed) && isSameRequest(command, earlier);
}
