import { setTimeout as sleep } from "node:timers/promises";
import { validate as isUuid, v7 as newUuid } from "uuid";
import type { View } from "../domain/books.js";
import { type Change, type ChangeCommand, changeOf, type Draw, type ReserveCommand } from "../domain/commands.js";
import { decide } from "../domain/decide.js";
import { screenReserve } from "../domain/decide-reserve.js";
import { codeOf, StockgateError } from "../domain/errors.js";
import { byUserKey, type ItemState, pairKey, type StoredReservation } from "../domain/records.js";
import { busy, unknownReservation } from "../domain/refusals.js";
import { route, skusOf } from "../domain/routing.js";
import type { ReservationResult } from "../domain/types.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import { type CallerTransaction, inTurn, readPlace, type Transaction } from "../mysql/caller-transaction.js";
import { CommitUnknown, isFailure, MysqlFailure } from "../mysql/failure.js";
import { findItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import { type Query, readClock } from "../mysql/query.js";
import { findReservations, findReservationsByKey, lockReservationsNow } from "../mysql/reservation-queries.js";
import type { Session } from "../mysql/session.js";
import { lockShards } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";
import type { Catalog } from "./catalog.js";
import { readView, reservationsOf, writesOf } from "./round-queries.js";

const READ_TIMEOUT_MS = 5000;
/** A locking read that meets no lock still takes some time. */
const LEAST_WAIT_MS = 100;
const LEAST_ATTEMPTS = 2;
const RETRY_AFTER_MS = 20;

type OwnCommand = ReserveCommand | ChangeCommand;

/**
 * A round of one call, inside the caller's transaction. That transaction only locks, by primary key, and writes.
 *
 * Under REPEATABLE READ its plain reads would be stale, and a locking read of a missing row (or a failed INSERT) would
 * lock a gap, and so hold up every other item's sales until the caller commits. So a connection of ours does the
 * reading, in READ UNCOMMITTED: of rows that the caller's locks guard, that shows the last commit and the caller's own
 * changes, and nothing else.
 */
export class CallerRounds {
  constructor(
    private readonly pool: Pool,
    private readonly catalog: Catalog,
  ) {}

  reserve(tx: Transaction, command: ReserveCommand, waitMs: number): Promise<ReservationResult> {
    return inTurn(tx, (caller) => this.play(caller, command, waitMs));
  }

  change(tx: Transaction, id: string, change: Change): Promise<ReservationResult> {
    return inTurn(tx, async (caller) => {
      // The caller may not have committed the reservation yet.
      const [stored] = isUuid(id) ? await this.peek((session) => session.one(findReservations([id]))) : [];
      return stored ? this.play(caller, changeOf(stored, change), DEFAULT_WAIT_MS) : unknownReservation();
    });
  }

  private async play(caller: CallerTransaction, command: OwnCommand, waitMs: number): Promise<ReservationResult> {
    const giveUpAt = performance.now() + waitMs;
    const waitLeftMs = (): number => Math.max(LEAST_WAIT_MS, giveUpAt - performance.now());
    for (let attempt = 0; attempt < LEAST_ATTEMPTS || performance.now() < giveUpAt; attempt++) {
      if (attempt > 0) await sleep(RETRY_AFTER_MS);
      try {
        const answer = await this.attempt(caller, command, waitLeftMs);
        if (answer) return answer;
      } catch (error) {
        if (codeOf(error) === "ER_LOCK_NOWAIT") continue;
        if (!isFailure(error, "lock_wait", "duplicate")) throw error;
        // With innodb_rollback_on_timeout the wait has ended the transaction, which `busy` would hide.
        await caller.check(await this.pool.one(readPlace));
        // A duplicate is the same key winning for another item, which the next attempt finds.
        if (error.kind === "lock_wait") break;
      }
    }
    return busy("The wait for the item ran out.");
  }

  /** Null if what was locked turned out not to be what the call needs. */
  private async attempt(
    caller: CallerTransaction,
    command: OwnCommand,
    waitLeftMs: () => number,
  ): Promise<ReservationResult | null> {
    const skus = [...(await this.catalog.settingsOf(skusOf(command))).keys()];
    const [place, committed, now] = await this.pool.read((session) =>
      session.all([readPlace, findItems(skus), readClock]),
    );
    await caller.check(place);
    const draws = route(command, this.catalog.learn(committed));
    if (!Array.isArray(draws)) return draws;
    const refusal = command.kind === "reserve" && (await this.screen(command, draws, committed, now));
    if (refusal) return refusal;

    // All of them, since a transaction that is not ours cannot start again in order to borrow.
    const wanted = new Map(draws.map(({ item }) => [item.id, new Set(Array(item.shards).keys())]));
    await caller.run(lockShards(wanted, waitLeftMs()));
    const view = await this.read(command, draws);
    // The shards guard their own items' reservations. The key may have won other items, in a transaction that is still
    // open: waiting for that row would leave a gap lock if it were rolled back.
    const isGuarded = ({ lines }: StoredReservation): boolean => lines.some(({ sku }) => skus.includes(sku));
    const others = view.reservations.filter((stored) => !isGuarded(stored)).map((stored) => stored.id);
    if ((await caller.run(lockReservationsNow(others))) < others.length) return null;
    const isCurrent = ({ item }: Draw): boolean =>
      view.shards.filter((row) => row.itemId === item.id && row.version === item.version).length === item.shards;
    if (!draws.every(isCurrent)) return null;

    const { books, answers } = decide(view, [{ command, draws }], newUuid);
    await caller.write(writesOf(books));
    const [answer] = answers.values();
    if (answer instanceof StockgateError) throw answer;
    return answer as ReservationResult;
  }

  /** Refuses without locks where the committed rows do, unless the caller's own changes could make a difference. */
  private async screen(
    command: ReserveCommand,
    draws: readonly Draw[],
    committed: readonly ItemState[],
    now: string,
  ): Promise<ReservationResult | null> {
    const judge = (states: readonly ItemState[]): ReservationResult | null => {
      const items = new Map(states.map((state) => [state.settings.sku, state]));
      return screenReserve({ now, items, byKey: byUserKey([]) }, command, draws);
    };
    const refusal = judge(committed);
    if (!refusal) return null;
    const [latest, earlier] = await this.peek((session) =>
      session.all([findItems(draws.map(({ item }) => item.sku)), findReservationsByKey([command])]),
    );
    const cause = (result: ReservationResult | null): unknown =>
      result && "sku" in result && pairKey(result.code, result.sku);
    return earlier.length === 0 && cause(judge(latest)) === cause(refusal) ? refusal : null;
  }

  private read(command: OwnCommand, draws: readonly Draw[]): Promise<View> {
    const routed = [{ command, draws }];
    const { keys, ids } = reservationsOf(routed);
    const items = findItems(draws.map(({ item }) => item.sku));
    const shards: Query<View["shards"]> = {
      sql: items.sql,
      read: (rows) => items.read(rows).flatMap((state) => state.shards),
    };
    const main = { shards, named: findReservations(ids), earlier: findReservationsByKey(keys) };
    return this.peek((session) => readView(session, routed, main));
  }

  private async peek<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    try {
      return await transact(this.pool, { timeoutMs: READ_TIMEOUT_MS, isolation: "read uncommitted" }, work);
    } catch (error) {
      // It wrote nothing, so no outcome is in doubt.
      throw error instanceof CommitUnknown ? new MysqlFailure("connection", error.message) : error;
    }
  }
}
