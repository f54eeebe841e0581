import type { Draw, SaleTimes } from "../../ledger/item.js";
import { type Claim, type ItemSettings, sumOf, whyNotOnSale } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import type { Rows } from "../../ledger/rows.js";
import { MAX_SHARDS } from "../../ledger/values.js";
import { ITEMS, SHARDS } from "../items/tables.js";
import type { WantedLine } from "../sales/cart.js";
import { seatLines } from "../sales/seat-lines.js";
import { choicesOf, needsOf } from "./choices.js";
import { queuesOver, wantEntry } from "./entries.js";
import { notYourTurn } from "./refusals.js";
import { awaitsDraw, hasEnded, isGuarding } from "./settings.js";
import { ENTRIES, QUEUES } from "./tables.js";
import type { QueueItem, StoredQueue } from "./types.js";

// Who may take the units of an item that queues watch. The round has those queues and all the item's shards locked.

type Supply = { item: SaleTimes & Pick<ItemSettings, "unitCount">; available: number };

/** Declares the queues of a command's items, and the user's entries in them. */
export function wantQueues(rows: Rows, claims: readonly Claim[], userId: string | null): void {
  for (const { item } of claims) {
    for (const queue of item.queues) {
      if (userId === null) rows.want(QUEUES, { name: queue });
      else wantEntry(rows, { queue, userId });
    }
  }
}

/** Whether a waiting entry could be served may depend on items that the command has no claim on. */
export function wantQueuesStock(rows: Rows, claims: readonly Claim[]): void {
  for (const { name, items, tally } of queuesOver(rows, claims)) {
    if (items.every(({ id }) => claims.some(({ item }) => item.id === id))) continue;
    // A round that has nobody waiting at its start has nobody at its end, since joins have rounds of their own.
    if (tally.counts.waiting + tally.counts.granted === 0) continue;
    for (const { id } of items) rows.want(ITEMS, { id });
    const equal = { itemId: items.map(({ id }) => id) };
    rows.wantScan(SHARDS, { name: `stock ${name}`, equal, orderBy: ["itemId"], limit: items.length * MAX_SHARDS });
  }
}

function supplyOf(ledger: Ledger, queue: StoredQueue, { id }: QueueItem): Supply {
  const locked = ledger.stocks.get(id);
  if (locked) return locked;
  const shards = ledger.rows.scanned(SHARDS, `stock ${queue.name}`).filter(({ itemId }) => itemId === id);
  return { item: ledger.rows.find(ITEMS, { id }) as Supply["item"], available: sumOf(shards, "available") };
}

/** Whether the free units could serve one of an entry's choices now, leaving aside how many `except` has. */
export function couldServe(ledger: Ledger, queue: StoredQueue, cart: readonly WantedLine[], except?: number): boolean {
  const needs = [...needsOf(queue, cart)];
  for (const [each, units] of needs) {
    const { item, available } = supplyOf(ledger, queue, each);
    if (whyNotOnSale(item, ledger.now) !== null || (available < units && each.id !== except)) return false;
  }
  return couldSeat(ledger, queue, cart, needs);
}

/** It goes by the seated items that the round has locked. A line's own item, such as a ticket type, need not be. */
function couldSeat(
  ledger: Ledger,
  queue: StoredQueue,
  cart: readonly WantedLine[],
  needs: readonly [QueueItem, number][],
): boolean {
  const isSeated = ({ id }: QueueItem): boolean => (ledger.stocks.get(id)?.item.unitCount ?? null) !== null;
  if (!needs.some(([each]) => isSeated(each))) return true;
  const claims = needs.map(([{ id, sku }, units]): Claim => {
    const item = ledger.stocks.get(id)?.item ?? ({ id, sku, unitCount: null } as ItemSettings);
    return { item, homeShard: 0, units };
  });
  const lines = cart.flatMap((line) => {
    const taken = [...needsOf(queue, [{ sku: line.sku, quantity: 1 }])];
    if (!taken.some(([each]) => isSeated(each))) return [];
    const draws = taken.map(([{ id, sku }, each]) => ({ itemId: id, sku, each }));
    const { itemId } = draws.find(({ sku }) => sku === line.sku) as Draw;
    return { ...line, itemId, pools: draws.filter((draw) => draw.itemId !== itemId) };
  });
  return Array.isArray(seatLines(ledger, lines, claims));
}

/**
 * A list keeps its own items whole for any entry that they could serve. Of a pool it keeps what such entries need, and
 * so too where the round cannot see whether their seats are together.
 */
function isKeptByList(ledger: Ledger, queue: StoredQueue, { item, units }: Claim): boolean {
  const isOwn = queue.skus.includes(item.sku);
  if (isOwn && awaitsDraw(queue)) return true;
  // In a seated pool it matters which units stay free, so that is kept whole for the moment until the grant.
  const isAboutToGrant = !queue.strict && !awaitsDraw(queue) && queue.tally.counts.granted < queue.maxActive;
  const isKeptWhole = isOwn || (item.unitCount !== null && isAboutToGrant);
  const isUnseen = ([each]: [QueueItem, number]): boolean =>
    !ledger.stocks.has(each.id) && supplyOf(ledger, queue, each).item.unitCount !== null;
  let kept = 0;
  for (const { lines, waiting } of Object.values(queue.tally.carts)) {
    let [mostNeeded, servings] = [0, 0];
    for (const cart of choicesOf(lines)) {
      const needs = [...needsOf(queue, cart)];
      const [, needed] = needs.find(([{ id }]) => id === item.id) ?? [];
      if (needed === undefined) continue;
      if (queue.strict && isOwn) return true;
      // In a strict list, room in a pool waits for an entry that lacks nothing else.
      if (!couldServe(ledger, queue, cart, queue.strict ? item.id : undefined)) continue;
      const others = needs.filter(([{ id }]) => id !== item.id);
      if (isKeptWhole && !others.some(isUnseen)) return true;
      mostNeeded = Math.max(mostNeeded, needed);
      servings += Math.min(
        ...others.map(([each, count]) => Math.floor(supplyOf(ledger, queue, each).available / count)),
      );
    }
    kept += mostNeeded * Math.min(waiting, servings);
  }
  return kept > 0 && ledger.stockOf(item).available - units < kept;
}

export function guardsOf({ rows, now }: Ledger, claims: readonly Claim[]): string[] {
  return queuesOver(rows, claims).flatMap((queue) => (hasEnded(queue, now) ? [] : queue.name));
}

function openQueues(ledger: Ledger, claims: readonly Claim[], grants: StoredQueue["grants"]): StoredQueue[] {
  return queuesOver(ledger.rows, claims).filter((queue) => queue.grants === grants && isGuarding(queue, ledger.now));
}

/** For the grants of the list `granting`, only the lists count that have a claimed item as their own. */
export function refusalByLists(
  ledger: Ledger,
  claims: readonly Claim[],
  granting?: StoredQueue,
): RefusalOf<"not_your_turn"> | null {
  for (const queue of openQueues(ledger, claims, "hold")) {
    const counts = ({ item }: Claim): boolean => !granting || (queue !== granting && queue.skus.includes(item.sku));
    const kept = claims.find((claim) => counts(claim) && isKeptByList(ledger, queue, claim));
    if (kept) return notYourTurn(kept.item.sku, queue.name);
  }
  return null;
}

/** A unit for each user who waits or has a turn. Of a pool, no more than the room's own items have. */
function keptByRoom(ledger: Ledger, queue: StoredQueue, { sku }: ItemSettings): number {
  const users = queue.tally.counts.waiting + queue.tally.counts.granted;
  if (users === 0 || queue.skus.includes(sku)) return users;
  let [most, usable] = [0, 0];
  for (const own of queue.skus) {
    const needs = [...needsOf(queue, [{ sku: own, quantity: 1 }])];
    const [, needed] = needs.find(([each]) => each.sku === sku) ?? [];
    if (needed === undefined) continue;
    const servings = needs.map(([each, units]) => {
      const { item, available } = supplyOf(ledger, queue, each);
      return each.sku === sku ? users : whyNotOnSale(item, ledger.now) ? 0 : Math.floor(available / units);
    });
    const units = needed * Math.min(...servings);
    if (units > 0) most = Math.max(most, needed);
    usable += units;
  }
  return Math.min(users * most, usable);
}

/** A user who has been let in before, as a late payer has, needs no new turn for units that nobody is waiting for. */
export function refusalByRooms(
  ledger: Ledger,
  userId: string,
  claims: readonly Claim[],
  wasLetIn: (claim: Claim) => boolean,
): RefusalOf<"not_your_turn"> | null {
  const rooms = openQueues(ledger, claims, "turn");
  const isOwnedBy = ({ skus }: StoredQueue, { item }: Claim): boolean => skus.includes(item.sku);
  const withTurn = rooms.filter((room) => {
    const entry = ledger.rows.find(ENTRIES, { queue: room.name, userId });
    return (
      entry?.state === "granted" &&
      (entry.grantedUntil as string) > ledger.now &&
      claims.some((claim) => isOwnedBy(room, claim))
    );
  });
  for (const room of rooms.filter((each) => !withTurn.includes(each))) {
    const kept = claims.find((claim) => {
      // Two rooms that share a pool must not keep it from each other.
      if (isOwnedBy(room, claim) ? !wasLetIn(claim) : withTurn.length > 0) return isOwnedBy(room, claim);
      return ledger.stockOf(claim.item).available - claim.units < keptByRoom(ledger, room, claim.item);
    });
    if (kept) return notYourTurn(kept.item.sku, room.name);
  }
  return null;
}
