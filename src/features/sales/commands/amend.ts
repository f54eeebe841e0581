import type { CommandRules } from "../../../ledger/command.js";
import type { StockgateError } from "../../../ledger/errors.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { By } from "../../../ledger/events.js";
import { byOf } from "../../../ledger/events.js";
import type { Claim } from "../../../ledger/item.js";
import type { Ledger } from "../../../ledger/ledger.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { claimsAmong } from "../../../ledger/routing.js";
import { isWatched } from "../../../ledger/rulebook.js";
import { wantRequest } from "../../items/keyed.js";
import type { WantedLine } from "../cart.js";
import { describeLines, isSameCart, isSameRoute, mergeLines } from "../cart.js";
import type { AmendInput } from "../inputs.js";
import { refusalByLimits, wantToTake, withIdentities } from "../limits.js";
import type { OnReservation } from "../on-reservation.js";
import { changed, changeOnce, FORWARDED, onReservation, requestKeyOf } from "../on-reservation.js";
import { invalidState } from "../refusals.js";
import type { StoredLine, StoredReservation } from "../reservation.js";
import { countedLines, liveLines, livePoolUnitsOf, liveQuantityOf, toEventLines, withUnits } from "../reservation.js";
import { addIdentities, identitiesNewTo, moveUnits, report, updateReservation } from "../reservation-changes.js";
import { returnUnits, takeUnits } from "../seat-lines.js";
import { hasChoice, linesToTake, surplusOf, withTurn } from "../taking.js";
import type { AmendResult } from "../types.js";
import { copyOfMetadata, staffOf } from "./reserve.js";

type Request<Kind> = {
  kind: Kind;
  idempotencyKey: string;
  /** The whole new cart, merged by sku. Its items are locked together with the old cart's. */
  newLines: WantedLine[];
  metadata: object | null;
  identities: string[] | null;
  by?: By;
  /** In place of `newLines`, for a retry whose key has been used and whose items can no longer be locked. */
  retried?: WantedLine[];
};

export type Amend = OnReservation & Request<"amend">;
export type Exchange = OnReservation & Request<"exchange">;

export function toAmend(input: AmendInput, identities: string[] | null = null): Request<"amend"> {
  const { idempotencyKey, lines, metadata } = input;
  return {
    kind: "amend",
    idempotencyKey,
    newLines: mergeLines(lines),
    metadata: copyOfMetadata(metadata),
    identities,
    ...staffOf(input),
  };
}

export function toExchange(input: AmendInput, identities: string[] | null = null): Request<"exchange"> {
  return { ...toAmend(input, identities), kind: "exchange", by: byOf(input) };
}

/** Each change may bring more, and they must fit into their column. */
const MAX_IDENTITIES = 50;

/** A hold is amended and a sale is exchanged, in the same way. */
const WAYS = {
  amend: { status: "held", state: "held", done: "amended" },
  exchange: { status: "confirmed", state: "sold", done: "exchanged" },
} as const;

function rulesFor<C extends Amend | Exchange>(): CommandRules<C, AmendResult> {
  return onReservation<C, AmendResult>(
    {
      traffic: "changes",
      reads: (rows, command) => wantRequest(rows, requestKeyOf(command)),
      readsNext: (rows, stored, { identities }, claims, view) =>
        wantToTake(rows, withTurn(view, withIdentities(stored, identities), claims), claims),

      decide(ledger, stored, command, claims) {
        const { newLines, retried, metadata } = command;
        const request = JSON.stringify(describeLines(retried ?? newLines)) + (metadata ? JSON.stringify(metadata) : "");
        return changeOnce(ledger, stored, requestKeyOf(command), request, () =>
          retried ? invalidState(stored, WAYS[command.kind].done) : replaceCart(ledger, stored, command, claims),
        );
      },
    },
    FORWARDED,
  );
}

export const amend = rulesFor<Amend>();
export const exchange = rulesFor<Exchange>();

function replaceCart(
  ledger: Ledger,
  stored: StoredReservation,
  command: Amend | Exchange,
  claims: readonly Claim[],
): AmendResult | StockgateError {
  const { status, state, done } = WAYS[command.kind];
  if (stored.status !== status) return invalidState(stored, done);
  const [{ userId }, previous, skips] = [stored, liveLines(stored.lines), command.by?.override];
  if (previous.length === 0) return invalidState(stored, `${done}, since it has no units left`);
  const before = claimsAmong(userId, previous, claims);
  // An item that stays in the cart takes what it took before, whatever its pools have become. More of it is a later sale.
  const asBefore = ({ itemId: _itemId, pools: _pools, ...line }: WantedLine): WantedLine => {
    const old = previous.find(({ sku, archived }) => sku === line.sku && !archived && !line.anyOf);
    return old && line.quantity <= old.quantity ? { ...line, itemId: old.itemId, pools: old.pools } : line;
  };
  const wanted = command.newLines.map(asBefore);
  const { identities } = withTurn(ledger.view, withIdentities(stored, command.identities), claims);
  const added = identitiesNewTo(stored, identities);
  if (added.length > 0 && (identities?.length ?? 0) > MAX_IDENTITIES)
    return invalidRequest("identities", `may have at most ${MAX_IDENTITIES} values in all for one reservation`);
  const lines = linesToTake(ledger, {
    ...withIdentities(stored, added),
    lines: wanted,
    claims: hasChoice(wanted) ? claims : claimsAmong(userId, wanted, claims),
    owned: { lines: previous, claims: before, asBefore },
    isSale: state === "sold",
    skips,
  });
  if (!Array.isArray(lines)) return lines;
  const after = claimsAmong(userId, lines, claims);
  const more = surplusOf(after, before);
  const allLines = withHistory(lines, stored.lines);
  const counted = claimsAmong(userId, countedLines({ lines: allLines }), claims).filter(({ units }) => units > 0);
  const refusal =
    refusalToReplace(stored, previous, lines, more) ??
    (skips?.includes("limits") ? null : refusalByLimits(ledger, added, counted));
  if (refusal) return refusal;
  const isSame = isSameCart(previous, lines) && lines.every((line) => hasSameUnits(line, previous));
  if (isSame && !command.metadata && added.length === 0) return changed(stored, true);

  addIdentities(ledger, stored, added, claims);
  moveUnits(ledger, stored, surplusOf(before, after), state, "available");
  moveUnits(ledger, stored, more, "available", state);
  returnUnits(ledger, previous, before);
  takeUnits(ledger, lines, after);
  if (isWatched(more)) ledger.watcher.onWin(ledger, stored, more);
  updateReservation(ledger, stored, {
    lines: allLines,
    firstLines: stored.firstLines ?? stored.lines,
    metadata: command.metadata ?? stored.metadata,
    passesLimits: Boolean(skips?.includes("limits")),
  });
  const [now, then] = [liveLines(allLines), previous].map((some) => ({
    lines: toEventLines(some),
    pools: livePoolUnitsOf(some, claims),
  }));
  report(ledger, done, stored, status, { ...now, previousLines: then?.lines, previousPools: then?.pools });
  if (isWatched(claims)) ledger.watcher.onChange(ledger, stored, claims);
  return changed(stored, false);
}

function refusalToReplace(
  stored: StoredReservation,
  previous: readonly StoredLine[],
  lines: readonly StoredLine[],
  more: readonly Claim[],
): RefusalOf<"invalid_state"> | null {
  if (stored.status === "held") {
    const lifeMs = Date.parse(stored.expiresAt as string) - Date.parse(stored.createdAt);
    const outlasts = more.some(({ item }) => lifeMs > (item.maxHoldMs ?? lifeMs));
    return outlasts ? invalidState(stored, "given an item whose maxHoldMs it outlasts") : null;
  }
  const codesIn = (some: readonly StoredLine[]): string[] =>
    some.flatMap(({ secret, units = [] }) => (secret ? units : []));
  const kept = new Set(codesIn(lines));
  if (codesIn(previous).some((code) => !kept.has(code)))
    return invalidState(stored, "exchanged for a cart without the codes that it has shown");
  // A line's past and present are one entry, which can have taken its units in only one way.
  const hasOtherPast = (line: StoredLine): boolean =>
    stored.lines.some(
      (old) =>
        old.sku === line.sku &&
        (old.quantity > liveQuantityOf(old) || old.without) &&
        !isSameRoute([{ ...old, quantity: 0 }], [{ ...line, quantity: 0 }]),
    );
  return lines.some(hasOtherPast)
    ? invalidState(stored, "given an item that has changed since some of it was refunded or transferred")
    : null;
}

function hasSameUnits({ itemId, units = [] }: StoredLine, previous: readonly StoredLine[]): boolean {
  const old = previous.find((line) => line.itemId === itemId);
  return old !== undefined && units.every((id) => old.units?.includes(id));
}

/** What has been refunded or given away stays on the reservation. */
function withHistory(lines: readonly StoredLine[], old: readonly StoredLine[]): readonly StoredLine[] {
  const merged = lines.map((line) => {
    const { refunded = 0, transferred, without } = old.find(({ itemId }) => itemId === line.itemId) ?? {};
    const quantity = line.quantity + refunded + (transferred ?? 0);
    return { ...line, quantity, refunded, ...(transferred && { transferred }), ...(without && { without }) };
  });
  const past = old
    .filter((line) => line.quantity > liveQuantityOf(line) && !lines.some(({ itemId }) => itemId === line.itemId))
    .map((line) => withUnits({ ...line, quantity: line.quantity - liveQuantityOf(line) }, () => false));
  return [...merged, ...past];
}
