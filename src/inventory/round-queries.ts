import type { Books, View } from "../domain/books.js";
import type { Routed } from "../domain/commands.js";
import type { UserKey } from "../domain/records.js";
import { insertEvents, type Receipt } from "../mysql/event-queries.js";
import { findPayments, insertPayments } from "../mysql/payment-queries.js";
import { readClock } from "../mysql/query.js";
import {
  insertReservations,
  lockReservations,
  lockReservationsByKey,
  updateReservations,
} from "../mysql/reservation-queries.js";
import type { Session } from "../mysql/session.js";
import { lockShards, type ShardSet, saveShards } from "../mysql/shard-queries.js";
import { addToUserTotals, findUserTotals } from "../mysql/user-total-queries.js";
import type { Call } from "./call.js";

/** The calls' home shards, and every shard of the items that they borrow from or rebalance. */
export function shardsOf(calls: readonly Call[]): ShardSet {
  const wanted = new Map<number, Set<number>>();
  for (const { command, draws, borrowsFrom } of calls) {
    for (const { item, homeShard } of draws) {
      const shards = wanted.get(item.id) ?? new Set();
      wanted.set(item.id, shards.add(homeShard));
      if (shards.size < item.shards && (borrowsFrom.includes(item.id) || command.kind === "rebalance")) {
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
    else if (command.kind !== "rebalance") ids.push(command.reservationId);
  }
  return { keys, ids };
}

/** One round trip. Shards are locked first, and in READ COMMITTED each later read sees what their last holder wrote. */
export async function lockAndRead(
  session: Session,
  commands: readonly Routed[],
  wanted: ShardSet,
  waitMs: number,
): Promise<View> {
  const { keys, ids } = reservationsOf(commands);
  const paymentIds: string[] = [];
  const totalKeys: [number, string][] = [];
  for (const { command, draws } of commands) {
    if (command.kind === "rebalance") continue;
    if (command.paymentId !== null) paymentIds.push(command.paymentId);
    if (command.kind !== "reserve" && command.kind !== "confirm") continue;
    for (const { item } of draws) if (item.perUserLimit !== null) totalKeys.push([item.id, command.userId]);
  }
  const [shards, named, earlier, totals, payments, now] = await session.all([
    lockShards(wanted, waitMs),
    lockReservations(ids, waitMs),
    lockReservationsByKey(keys, waitMs),
    findUserTotals(totalKeys),
    findPayments(paymentIds),
    readClock,
  ]);
  return { now, shards, reservations: [...named, ...earlier], totals, payments };
}

/** One round trip. */
export async function writeBooks(session: Session, books: Books): Promise<Receipt | null> {
  const [receipt] = await session.all([
    insertEvents(books.events, books.now),
    ...insertReservations(books.created),
    updateReservations([...books.updated]),
    saveShards([...books.stocks.values()].flatMap((stock) => [...stock.changed])),
    addToUserTotals([...books.totalChanges.values()]),
    insertPayments(books.newPayments),
  ]);
  return receipt;
}
