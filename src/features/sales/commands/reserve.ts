import type { CommandRules, Snapshot } from "../../../ledger/command.js";
import type { By } from "../../../ledger/events.js";
import { byOf } from "../../../ledger/events.js";
import { type Claim, sumOf } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { anyNotOnSale, soldOut } from "../../../ledger/refusals.js";
import { claimsAmong } from "../../../ledger/routing.js";
import { isWatched } from "../../../ledger/rulebook.js";
import { DEFAULT_HOLD_MS } from "../../../ledger/values.js";
import type { WantedLine } from "../cart.js";
import { isSameCart, mergeLines } from "../cart.js";
import type { ReserveInput } from "../inputs.js";
import { wantToTake } from "../limits.js";
import { changed, settleFence, showArchived, subjectForWriter } from "../on-reservation.js";

import { takePayment } from "../payments.js";
import { invalidState, refusalAbout } from "../refusals.js";
import type { StoredLine, StoredReservation } from "../reservation.js";
import { createReservation, type Order, report } from "../reservation-changes.js";
import { RESERVATIONS_BY_KEY } from "../storage/rows.js";
import { hasChoice, linesToTake, refusalOfPools, withTurn } from "../taking.js";
import { isPaid, unitStateOf } from "../transitions.js";
import type { ReserveResult } from "../types.js";

export type Reserve = Order & { kind: "reserve"; lines: WantedLine[] };

export function toReserve(input: ReserveInput, identities: string[] | null = null): Reserve {
  const command: Reserve = {
    kind: "reserve",
    userId: String(input.userId),
    idempotencyKey: input.idempotencyKey,
    lines: mergeLines(input.lines),
    holdMs: input.holdMs ?? DEFAULT_HOLD_MS,
    confirm: input.confirm ?? false,
    paymentId: input.paymentId ?? null,
    metadata: copyOfMetadata(input.metadata),
    identities,
  };
  return (input.override ?? input.reason) ? { ...command, ...staffOf(input) } : command;
}

/** The caller may change theirs while the call waits. */
export const copyOfMetadata = (given: object | null | undefined): object | null =>
  given ? JSON.parse(JSON.stringify(given)) : null;

/** The service names an actor for every call, but a buyer's own needs none in its events. */
export function staffOf(input: Parameters<typeof byOf>[0]): { by?: By } {
  return input.override?.length || input.reason ? { by: byOf(input) } : {};
}

/**
 * The request with the items that its key has won in place of their skus. Null if it names any other. A cart with a choice
 * that has been changed since no longer says what it won, so `archived` stand in for those.
 */
export function onItemsWon(
  command: Reserve,
  earlier: StoredReservation,
  archived: readonly Pick<StoredLine, "sku" | "itemId" | "pools">[],
): Reserve | null {
  const first = earlier.firstLines ?? [];
  const won = [...earlier.lines, ...first.filter(({ itemId }) => itemId > 0), ...archived];
  const lines = command.lines.flatMap((line) => {
    const same = won.find(({ sku }) => sku === line.sku || line.anyOf?.includes(sku));
    if (same) return { ...line, itemId: same.itemId, pools: same.pools };
    return first.some(({ sku }) => sku === line.sku) ? line : [];
  });
  return lines.length === command.lines.length ? { ...command, lines } : null;
}

export const reserve: CommandRules<Reserve, ReserveResult> = {
  traffic: "purchases",

  reads(rows, command, claims) {
    rows.want(RESERVATIONS_BY_KEY, command);
    wantToTake(rows, command, claims);
  },

  readsNext(rows, command, claims, view) {
    const holder = withTurn(view, command, claims);
    if (holder !== command) wantToTake(rows, holder, claims);
  },

  decide(ledger, command, claims) {
    const earlier = ledger.rows.find(RESERVATIONS_BY_KEY, command);
    if (earlier) return refusalIfArchived(earlier, claims) ?? retry(ledger, command, showArchived(earlier, claims));

    const { userId, lines: wanted, confirm: isSale, by } = command;
    const { identities } = withTurn(ledger.view, command, claims);
    const lines = linesToTake(ledger, { userId, identities, lines: wanted, claims, isSale, skips: by?.override });
    if (!Array.isArray(lines)) return lines;
    const isChosen = hasChoice(wanted);
    const taken = isChosen ? claimsAmong(userId, lines, claims) : claims;
    const order = identities === command.identities ? command : { ...command, identities };
    const stored = createReservation(ledger, order, lines, taken);
    if (isChosen) stored.firstLines = wanted.map((line) => asAsked(line, lines));
    if (isWatched(taken)) ledger.watcher.onWin(ledger, stored, taken);
    return changed(stored, false);
  },

  subjectForWriter,
  settleFence: (ledger, fence, answer, command) =>
    settleFence(ledger, fence, answer, ledger.rows.find(RESERVATIONS_BY_KEY, command)),

  screen: { reads: (rows, command) => rows.want(RESERVATIONS_BY_KEY, command), decide: screen },
};

/** A line of a cart with a choice, as a retry must repeat it. The seats that it has named are the first that it has won. */
function asAsked({ sku, anyOf, quantity, wishes }: WantedLine, won: readonly StoredLine[]): StoredLine {
  const asked = { sku, quantity, refunded: 0, itemId: 0 };
  if (anyOf) return { ...asked, anyOf };
  const line = wishes?.some(({ units }) => units) ? won.find((each) => each.sku === sku) : undefined;
  return line?.units ? { ...asked, units: line.units.slice(0, (quantity * line.units.length) / line.quantity) } : asked;
}

/** The same checks as `decide`, in the same order. */
function screen({ rows, items, now }: Snapshot, command: Reserve, claims: readonly Claim[]): ReserveResult | null {
  const earlier = rows.find(RESERVATIONS_BY_KEY, command);
  if (earlier)
    return (
      refusalIfArchived(earlier, claims) ??
      (bringsPayment(command, earlier) ? null : replay(command, showArchived(earlier, claims)))
    );

  if (hasChoice(command.lines)) return null;
  const refusal = refusalOfPools(command.lines, claims) ?? anyNotOnSale(claims, now, command.by?.override);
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
    const { units, secret } = first.find((line) => line.sku === sku && !line.anyOf) ?? {};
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
