import type { Books, View } from "../domain/books.js";
import { isItemCommand, type Routed } from "../domain/commands.js";
import type { UserKey } from "../domain/records.js";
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
import { addToUserTotals, findUserTotals } from "../mysql/user-total-queries.js";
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

type MainReads = { shards: Query<View["shards"]> } & Record<"named" | "earlier", Query<View["reservations"]>>;

/** Reads the shards and reservations, and then the rows that their locks guard. */
export async function readView(session: Session, commands: readonly Routed[], main: MainReads): Promise<View> {
  const paymentIds: string[] = [];
  const totalKeys: [number, string][] = [];
  const refundKeys: [string, string][] = [];
  const adjustmentKeys: [number, string][] = [];
  for (const { command, draws } of commands) {
    if (command.kind === "reserve" || command.kind === "confirm") {
      if (command.paymentId !== null) paymentIds.push(command.paymentId);
      for (const { item } of draws) if (item.perUserLimit !== null) totalKeys.push([item.id, command.userId]);
    } else if (command.kind === "refund") {
      refundKeys.push([command.reservationId, command.idempotencyKey]);
    } else if (command.kind === "adjust") {
      for (const { item } of draws) adjustmentKeys.push([item.id, command.idempotencyKey]);
    }
  }
  const [shards, named, earlier, totals, payments, refunds, adjustments, now] = await session.all([
    main.shards,
    main.named,
    main.earlier,
    findUserTotals(totalKeys),
    findPayments(paymentIds),
    findRefunds(refundKeys),
    findAdjustments(adjustmentKeys),
    readClock,
  ]);
  return { now, shards, reservations: [...named, ...earlier], totals, payments, refunds, adjustments };
}

/** What it takes to store the books. */
export function writesOf(books: Books): [Query<Receipt | null>, ...Query<unknown>[]] {
  const stocks = [...books.stocks.values()];
  const refunded = new Set(books.newRefunds.flatMap((refund) => books.byId.get(refund.reservationId) ?? []));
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
    addToUserTotals([...books.totalChanges.values()]),
    insertPayments(books.newPayments),
    insertRefunds(books.newRefunds, books.now),
    insertAdjustments(books.newAdjustments, books.now),
  ];
}
