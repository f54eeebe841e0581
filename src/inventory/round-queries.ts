import type { Books, View } from "../domain/books.js";
import { type Draw, isItemCommand, type Routed } from "../domain/commands.js";
import { byUserKey, type UserKey, type UserTotal, userKeyOf } from "../domain/records.js";
import { insertEvents, type Receipt } from "../mysql/event-queries.js";
import { addToStock, updateSettings } from "../mysql/item-queries.js";
import { findPayments, insertPayments } from "../mysql/payment-queries.js";
import { type Query, readClock } from "../mysql/query.js";
import { findAdjustments, findRefunds, insertAdjustments, insertRefunds } from "../mysql/replay-queries.js";
import {
  insertReservations,
  lockReservations,
  lockReservationsByKey,
  updateLines,
  updateReservations,
} from "../mysql/reservation-queries.js";
import type { Session } from "../mysql/session.js";
import { deleteShards, lockShards, type ShardSet, saveShards } from "../mysql/shard-queries.js";
import { addToUserTotals, findUserTotals, insertUserTotals } from "../mysql/user-total-queries.js";
import type { Call } from "./call.js";

/** The calls' home shards, and every shard of the items that they borrow from or change as a whole. */
export function shardsOf(calls: readonly Call[]): ShardSet {
  const wanted = new Map<number, Set<number>>();
  for (const { command, draws, borrowsFrom } of calls) {
    for (const { item, homeShard } of draws) {
      const shards = wanted.get(item.id) ?? new Set();
      wanted.set(item.id, shards.add(homeShard));
      if (shards.size < item.shards && (borrowsFrom.includes(item.id) || isItemCommand(command))) {
        for (let shard = 0; shard < item.shards; shard++) shards.add(shard);
      }
    }
  }
  return wanted;
}

/** The reservations that a round locks for these commands, by idempotency key and by id. */
export function reservationsOf(commands: readonly Routed[]): { keys: UserKey[]; ids: string[] } {
  const keys: UserKey[] = [];
  const ids: string[] = [];
  for (const { command } of commands) {
    if (command.kind === "reserve") keys.push(command);
    else if (!isItemCommand(command)) ids.push(command.reservationId);
  }
  return { keys, ids };
}

/** One round trip. Shards are locked first, and in READ COMMITTED each later read sees what their last holder wrote. */
export function lockAndRead(
  session: Session,
  commands: readonly Routed[],
  wanted: ShardSet,
  waitMs: number,
): Promise<View> {
  const { keys, ids } = reservationsOf(commands);
  return readView(session, commands, {
    shards: lockShards(wanted, waitMs),
    named: lockReservations(ids, waitMs),
    earlier: lockReservationsByKey(keys, waitMs),
  });
}

/** The view that first-time buyers would have. `writesOf` must be told that it was guessed. */
export async function lockAndGuess(session: Session, wanted: ShardSet, waitMs: number): Promise<View> {
  const [shards, now] = await session.all([lockShards(wanted, waitMs), readClock]);
  return { now, shards, reservations: [], totals: [], payments: [], refunds: [], adjustments: [] };
}

type MainReads = { shards: Query<View["shards"]> } & Record<"named" | "earlier", Query<View["reservations"]>>;

function totalKeysOf(userId: string, draws: readonly Draw[]): [number, string][] {
  return draws.filter(({ item }) => item.perUserLimit !== null).map(({ item }) => [item.id, userId]);
}

/** Reads the shards and reservations, and then the rows that their locks guard. */
export async function readView(session: Session, commands: readonly Routed[], main: MainReads): Promise<View> {
  const totalKeys: [number, string][] = [];
  const refundKeys: [string, string][] = [];
  const adjustmentKeys: [number, string][] = [];
  for (const { command, draws } of commands) {
    if (command.kind === "reserve") {
      totalKeys.push(...totalKeysOf(command.userId, draws));
    } else if (command.kind === "refund") {
      refundKeys.push([command.reservationId, command.idempotencyKey]);
    } else if (command.kind === "adjust") {
      for (const { item } of draws) adjustmentKeys.push([item.id, command.idempotencyKey]);
    }
  }
  const [shards, named, earlier, totals, refunds, adjustments, now] = await session.all([
    main.shards,
    main.named,
    main.earlier,
    findUserTotals(totalKeys),
    findRefunds(refundKeys),
    findAdjustments(adjustmentKeys),
    readClock,
  ]);
  const reservations = [...named, ...earlier];
  const [payments, lateTotals] = await session.all(readsForOddPayments(commands, reservations, now));
  return { now, shards, reservations, totals: [...totals, ...lateTotals], payments, refunds, adjustments };
}

/** Only a second payment has to be looked for, and only a late one counts against the user's limit anew. */
function readsForOddPayments(
  commands: readonly Routed[],
  reservations: View["reservations"],
  now: string,
): [Query<View["payments"]>, Query<View["totals"]>] {
  const byId = new Map(reservations.map((stored) => [stored.id, stored]));
  const byKey = byUserKey(reservations.filter((stored) => stored.paymentId !== null));
  const paymentIds: string[] = [];
  const totalKeys: [number, string][] = [];
  for (const { command, draws } of reservations.length > 0 ? commands : []) {
    if (command.kind !== "reserve" && command.kind !== "confirm") continue;
    const stored = command.kind === "reserve" ? byKey.get(userKeyOf(command)) : byId.get(command.reservationId);
    if (!stored) continue;
    const { paymentId, status, expiresAt } = stored;
    if (paymentId !== null && command.paymentId !== null && command.paymentId !== paymentId) {
      paymentIds.push(command.paymentId);
    }
    const isLate = status === "expired" || (expiresAt !== null && expiresAt <= now);
    if (command.kind === "confirm" && isLate) totalKeys.push(...totalKeysOf(command.userId, draws));
  }
  return [findPayments(paymentIds), findUserTotals(totalKeys)];
}

/** What it takes to store the books. If their view was `guessed`, a key or a total that exists fails as a duplicate. */
export function writesOf(books: Books, guessed = false): [Query<Receipt | null>, ...Query<unknown>[]] {
  const stocks = [...books.stocks.values()];
  const refunded = new Set(books.newRefunds.flatMap((refund) => books.byId.get(refund.reservationId) ?? []));
  const totals = [...books.totalChanges.values()];
  const mustBeNew = ({ itemId }: UserTotal): boolean => guessed && books.stocks.get(itemId)?.item.perUserLimit !== null;
  const events = insertEvents(books.events, books.now);
  const rehearsed = insertEvents(books.rehearsalEvents, books.now, true);
  // The first is the round's receipt.
  const [receipt, other] = events.sql ? [events, rehearsed] : [rehearsed, events];
  return [
    receipt,
    other,
    ...insertReservations(books.created),
    updateReservations([...books.updated]),
    updateLines([...refunded]),
    saveShards(stocks.flatMap((stock) => [...stock.changed])),
    addToStock(stocks.filter((stock) => stock.stockChange !== 0).map((stock) => [stock.item.id, stock.stockChange])),
    ...stocks.flatMap(({ updated, item, dropped }) =>
      updated ? [updateSettings(item), deleteShards(item.id, dropped)] : [],
    ),
    insertUserTotals(totals.filter(mustBeNew)),
    addToUserTotals(totals.filter((total) => !mustBeNew(total))),
    insertPayments(books.newPayments),
    insertRefunds(books.newRefunds, books.now),
    insertAdjustments(books.newAdjustments, books.now),
  ];
}
