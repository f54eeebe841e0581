import { createHmac } from "node:crypto";
import type { StockgateError } from "../../ledger/errors.js";
import { invalidRequest } from "../../ledger/errors.js";
import type { Claim, ItemSettings, Limit } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import type { Rows } from "../../ledger/rows.js";
import type { Table } from "../../ledger/tables.js";
import { limitReached } from "./refusals.js";
import type { RecentTakes } from "./storage/rows.js";
import { RECENT_TAKES, USER_TOTALS } from "./storage/rows.js";

/** Whose limits a reservation counts towards. Each identity stands in the tables as a user would. */
export type Holder = { userId: string; identities: readonly string[] | null };

export type Identities = Readonly<Record<string, string | null | undefined>>;

/** No user id has a control character. */
const MARK = "\x1f";

/** The form in which identities travel and are stored: each is its name and a keyed hash of its value. */
export function hashIdentities(secret: Buffer, given: Identities | null | undefined): string[] | null {
  if (!given) return null;
  const hashed = Object.entries(given).flatMap(([name, value]) =>
    value
      ? name + MARK + createHmac("sha256", secret).update(`${name}${MARK}${value}`).digest("base64url").slice(0, 22)
      : [],
  );
  return hashed.length > 0 ? hashed : null;
}

export const holdersOf = ({ userId, identities }: Holder): string[] => [userId, ...(identities ?? [])];

/** The `by` of the limits that apply to it. */
export const limitNameOf = (holder: string): string =>
  holder.includes(MARK) ? holder.slice(0, holder.indexOf(MARK)) : "user";

export function withIdentities({ userId, identities }: Holder, more: readonly string[] | null): Holder {
  return { userId, identities: more ? [...new Set([...(identities ?? []), ...more])] : identities };
}

export function limitsOn(
  { perUserLimit, limits }: Pick<ItemSettings, "perUserLimit" | "limits">,
  holder: string,
): Limit[] {
  const name = limitNameOf(holder);
  const own = limits.filter(({ by }) => by === name);
  return name === "user" && perUserLimit !== null ? [{ by: name, max: perUserLimit }, ...own] : own;
}

export const hasWindow = ({ item }: Claim): boolean =>
  item.limits.length > 0 && item.limits.some(({ windowMs }) => windowMs);

/** Declares what the check of the limits reads, and what counting units for or against a window does. */
export function wantToTake(rows: Rows, holder: Holder, claims: readonly Claim[]): void {
  for (const { item } of claims) {
    if (item.perUserLimit !== null) rows.want(USER_TOTALS, { itemId: item.id, userId: holder.userId });
    if (item.limits.length === 0) continue;
    for (const userId of holdersOf(holder)) {
      for (const { windowMs } of limitsOn(item, userId))
        rows.want((windowMs ? RECENT_TAKES : USER_TOTALS) as Table, { itemId: item.id, userId });
    }
  }
}

/** How many of the item's units count towards this limit now. */
export function usedOf(
  { rows, now }: Pick<Ledger, "rows" | "now">,
  itemId: number,
  userId: string,
  { windowMs }: Limit,
): number {
  if (!windowMs) return rows.find(USER_TOTALS, { itemId, userId })?.units ?? 0;
  const since = Date.parse(now) - windowMs;
  return (rows.find(RECENT_TAKES, { itemId, userId })?.takes ?? []).reduce(
    (sum, [, atMs, units]) => sum + (atMs > since ? units : 0),
    0,
  );
}

export function refusalByLimits(
  ledger: Pick<Ledger, "rows" | "now">,
  holders: readonly string[],
  claims: readonly Claim[],
): RefusalOf<"limit_reached"> | null {
  for (const { item, units } of claims) {
    if (item.perUserLimit === null && item.limits.length === 0) continue;
    for (const holder of holders) {
      for (const limit of limitsOn(item, holder)) {
        const used = usedOf(ledger, item.id, holder, limit);
        if (used + units > limit.max) return limitReached(item.sku, limit, used);
      }
    }
  }
  return null;
}

/** A hold may lack an identity that one of its items is limited by, but a sale may not. */
export function identityMissing(holder: Holder, claims: readonly Claim[]): StockgateError | null {
  for (const { item } of claims) {
    const lacking = item.limits.find(({ by }) => !holdersOf(holder).some((each) => limitNameOf(each) === by));
    if (lacking) return invalidRequest("identities", `must have "${lacking.by}", by which "${item.sku}" is limited`);
  }
  return null;
}

/** Totals are kept for every item and every identity that is given, so that a limit can be added later. */
export function countForLimits(
  ledger: Ledger,
  stored: Holder & { id: string },
  claims: readonly Claim[],
  sign: 1 | -1,
  holders = holdersOf(stored),
): void {
  for (const claim of claims) {
    for (const userId of holders) {
      ledger.rows.add(USER_TOTALS, { itemId: claim.item.id, userId, units: sign * claim.units });
      if (hasWindow(claim))
        countInWindow(ledger, { itemId: claim.item.id, userId }, claim.item, stored.id, sign * claim.units);
    }
  }
}

function countInWindow(
  { rows, now }: Ledger,
  key: Omit<RecentTakes, "takes">,
  item: ItemSettings,
  id: string,
  units: number,
): void {
  const longestMs = Math.max(0, ...limitsOn(item, key.userId).map(({ windowMs = 0 }) => windowMs));
  if (longestMs === 0 || units === 0) return;
  const [row, nowMs] = [rows.find(RECENT_TAKES, key), Date.parse(now)];
  // A reservation gives back its latest units first.
  let owed = Math.max(0, -units);
  const takes = (row?.takes ?? []).toReversed().flatMap(([owner, atMs, taken]): RecentTakes["takes"] => {
    const back = owner === id ? Math.min(owed, taken) : 0;
    owed -= back;
    return atMs > nowMs - longestMs && taken > back ? [[owner, atMs, taken - back]] : [];
  });
  takes.reverse();
  if (units > 0) takes.push([id, nowMs, units]);
  if (row) rows.update(RECENT_TAKES, row, { takes });
  else if (units > 0) rows.insert(RECENT_TAKES, { ...key, takes });
}
