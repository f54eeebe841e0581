import type { Limit } from "../../ledger/item.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import type { Rows } from "../../ledger/rows.js";
import { limitNameOf } from "../sales/limits.js";
import { limitReached } from "../sales/refusals.js";
import { choicesOf, needsOf } from "./choices.js";
import { isLive } from "./entries.js";
import { ENTRIES, SHARERS } from "./tables.js";
import type { StoredEntry, StoredQueue } from "./types.js";

// Live entries that share an identity may together want no more than its limit, so that ten accounts get one lot.

export type ItemLimit = Limit & { sku: string };

type Key = { queue: string; userId: string };
type Wish = Key & Pick<StoredEntry, "wanted" | "identities">;

function limitedOf(identities: readonly string[] | null, limits: readonly ItemLimit[]): string[] {
  return (identities ?? []).filter((identity) => limits.some(({ by }) => by === limitNameOf(identity)));
}

/** Declares the rows of the entry's identities and of `more`, and once they are there, the entries that they name. */
export function wantSharers(rows: Rows, { queue, userId }: Key, more: readonly string[] | null = null): void {
  for (const identity of [...(rows.find(ENTRIES, { queue, userId })?.identities ?? []), ...(more ?? [])]) {
    rows.want(SHARERS, { queue, identity });
    for (const other of rows.find(SHARERS, { queue, identity })?.userIds ?? [])
      rows.want(ENTRIES, { queue, userId: other });
  }
}

function othersWith(rows: Rows, { queue, userId: own }: Key, identity: string): StoredEntry[] {
  return (rows.find(SHARERS, { queue, identity })?.userIds ?? [])
    .flatMap((userId) => rows.find(ENTRIES, { queue, userId }) ?? [])
    .filter((entry) => entry.userId !== own && isLive(entry));
}

/** The most that it may take of each item and pool. A turn is for one unit of any of the room's items. */
function mostWanted(queue: StoredQueue, { wanted }: Pick<Wish, "wanted">, skus = queue.skus): Map<string, number> {
  const most = new Map<string, number>();
  for (const cart of wanted ? choicesOf(wanted) : skus.map((sku) => [{ sku, quantity: 1 }])) {
    for (const [{ sku }, units] of needsOf(queue, cart)) most.set(sku, Math.max(units, most.get(sku) ?? 0));
  }
  return most;
}

export function refusalBySharers(
  rows: Rows,
  queue: StoredQueue,
  wish: Wish,
  limits: readonly ItemLimit[],
): RefusalOf<"limit_reached"> | null {
  const shared = limitedOf(wish.identities, limits).flatMap((identity) => {
    const others = othersWith(rows, wish, identity).map((entry) => mostWanted(queue, entry));
    return limits
      .filter(({ by }) => by === limitNameOf(identity))
      .map((limit) => ({ limit, used: others.reduce((sum, most) => sum + (most.get(limit.sku) ?? 0), 0) }))
      .filter(({ used }) => used > 0);
  });
  if (shared.length === 0) return null;
  // A waiting room has a place for whoever could still buy any one of its items.
  const ways = wish.wanted ? [mostWanted(queue, wish)] : queue.skus.map((sku) => mostWanted(queue, wish, [sku]));
  const passed = ways.map((own) =>
    shared.find(({ limit: { sku, max }, used }) => own.has(sku) && used + (own.get(sku) as number) > max),
  );
  const [first] = passed;
  return first && passed.every(Boolean) ? limitReached(first.limit.sku, first.limit, first.used) : null;
}

function setSharers(rows: Rows, entry: Key, identity: string, own: string[]): void {
  const key = { queue: entry.queue, identity };
  const [row, userIds] = [
    rows.find(SHARERS, key),
    [...othersWith(rows, entry, identity).map(({ userId }) => userId), ...own],
  ];
  if (row && userIds.length === 0) rows.remove(SHARERS, key);
  else if (row) rows.update(SHARERS, row, { userIds });
  else if (userIds.length > 0) rows.insert(SHARERS, { ...key, userIds });
}

/** Puts the user under these identities, in place of those of their entry. Call it before the entry changes. */
export function share(
  rows: Rows,
  key: Key,
  identities: readonly string[] | null = null,
  limits: readonly ItemLimit[] = [],
): void {
  const limited = limitedOf(identities, limits);
  for (const identity of new Set([...(rows.find(ENTRIES, key)?.identities ?? []), ...limited]))
    setSharers(rows, key, identity, limited.includes(identity) ? [key.userId] : []);
}
