import { validate as isUuid, v7 as newUuid } from "uuid";
import type { View } from "../domain/books.js";
import type { ChangeCommand, Draw, ReserveCommand } from "../domain/commands.js";
import { decide } from "../domain/decide.js";
import { screenReserve } from "../domain/decide-reserve.js";
import { StockgateError } from "../domain/errors.js";
import { byUserKey, type ItemState, type StoredReservation } from "../domain/records.js";
import { busy } from "../domain/refusals.js";
import { route, skusOf } from "../domain/routing.js";
import type { ReservationResult } from "../domain/types.js";
import { CallerTransaction, readPlace, type Transaction } from "../mysql/caller-transaction.js";
import { CommitUnknown, isFailure, MysqlFailure } from "../mysql/failure.js";
import { findItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import { type Query, readClock } from "../mysql/query.js";
import { findReservations, findReservationsByKey, lockReservations } from "../mysql/reservation-queries.js";
import type { Session } from "../mysql/session.js";
import { lockShards } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";
import type { Catalog } from "./catalog.js";
import { readView, reservationsOf, writesOf } from "./round-queries.js";

const READ_TIMEOUT_MS = 5000;
/** A locking read that meets no lock still takes some time. */
const LEAST_WAIT_MS = 100;
const MAX_ATTEMPTS = 5;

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

  /** Finds a reservation that the caller has not committed yet, too. */
  async find(id: string): Promise<StoredReservation | undefined> {
    return isUuid(id) ? (await this.peek((session) => session.one(findReservations([id]))))[0] : undefined;
  }

  play(tx: Transaction, command: OwnCommand, waitMs: number): Promise<ReservationResult> {
    const caller = new CallerTransaction(tx);
    return caller.inTurn(async () => {
      const giveUpAt = performance.now() + waitMs;
      const waitLeftMs = (): number => Math.max(LEAST_WAIT_MS, giveUpAt - performance.now());
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        try {
          const answer = await this.attempt(caller, command, waitLeftMs);
          if (answer) return answer;
        } catch (error) {
          if (!isFailure(error, "lock_wait", "duplicate")) throw error;
          // With innodb_rollback_on_timeout the wait has ended the transaction, which `busy` would hide.
          await caller.check(await this.pool.one(readPlace));
          // A duplicate is the same key winning for another item, which the next attempt finds.
          if (error.kind === "lock_wait") break;
        }
      }
      return busy("The wait for the item ran out.");
    });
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
    const { ids } = reservationsOf([{ command, draws }]);
    await caller.run(lockReservations(ids, waitLeftMs()));
    let view = await this.read(command, draws);
    const unlocked = view.reservations.map((stored) => stored.id).filter((id) => !ids.includes(id));
    if (unlocked.length > 0) {
      await caller.run(lockReservations(unlocked, waitLeftMs()));
      view = await this.read(command, draws);
      if (view.reservations.some((stored) => !unlocked.includes(stored.id))) return null;
    }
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
    return earlier.length === 0 && judge(latest) ? refusal : null;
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
