import { setTimeout as sleep } from "node:timers/promises";
import { validate as isUuid } from "uuid";
import type { Engine } from "../../engine/engine.js";
import { playAlone } from "../../engine/play-alone.js";
import type { StoreTransaction } from "../../engine/ports.js";
import type { Answer, Command, Result, Routed } from "../../ledger/command.js";
import { codeOf, StockgateError } from "../../ledger/errors.js";
import { CommitUnknown, isFailure, StoreFailure, toStockgateError } from "../../ledger/failure.js";
import type { ItemState } from "../../ledger/item.js";
import { busy } from "../../ledger/refusals.js";
import { collectRefs } from "../../ledger/routing.js";
import { Rows } from "../../ledger/rows.js";
import { isLocked, pairKey } from "../../ledger/tables.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readPlace } from "../../platform/mysql/query.js";
import { readRows, writeRows } from "../../platform/mysql/row-queries.js";
import type { Session } from "../../platform/mysql/session.js";
import { transact } from "../../platform/mysql/transaction.js";
import { type CallerTransaction, inTurn, type Transaction } from "../../platform/mysql/user/caller-transaction.js";
import { findItems } from "../items/item-queries.js";
import { readShards, statementsOn } from "../items/shard-queries.js";
import type { Change } from "./on-reservation.js";
import { changeOf } from "./on-reservation.js";
import { unknownReservation } from "./refusals.js";
import type { StoredReservation } from "./reservation.js";
import { RESERVATIONS } from "./storage/rows.js";

const READ_TIMEOUT_MS = 5000;
/** A locking read that meets no lock still takes some time. */
const LEAST_WAIT_MS = 100;
const LEAST_ATTEMPTS = 2;
const RETRY_AFTER_MS = 20;

/** One call. Its claims are known once it has been routed. */
type OwnCall = { caller: CallerTransaction; amended?: Command | undefined; routed?: Routed; giveUpAt: number };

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
    private readonly pool: ConnectionPool,
    private readonly engine: Engine,
  ) {}

  submit<C extends Command>(tx: Transaction, command: C, waitMs: number): Promise<Result<C>> {
    return this.observe(tx, command, waitMs, (call) => this.play(call, command));
  }

  change<C extends Change>(tx: Transaction, id: string, change: C, waitMs: number): Promise<Result<C>> {
    return this.observe(tx, change, waitMs, async (call) => {
      // The caller may not have committed the reservation yet.
      const read = readRows({ index: RESERVATIONS, keys: isUuid(id) ? [{ id }] : [] }, "none");
      const [stored] = (await this.peek((session) => session.one(read))).rows as StoredReservation[];
      return stored ? this.play(call, changeOf(stored, change)) : unknownReservation();
    });
  }

  private async observe<C extends Pick<Command, "kind">>(
    tx: Transaction,
    command: C,
    waitMs: number,
    work: (call: OwnCall) => Promise<Answer>,
  ): Promise<Result<C>> {
    const startedAt = performance.now();
    let call: OwnCall | undefined;
    const outcome = await inTurn(tx, (caller) => {
      call = { caller, giveUpAt: performance.now() + waitMs };
      return work(call);
    }).catch(toStockgateError);
    this.engine.ports.observer.onAnswer(
      { command, claims: call?.routed?.claims ?? [] },
      outcome,
      performance.now() - startedAt,
    );
    if (outcome instanceof StockgateError) throw outcome;
    return outcome as Result<C>;
  }

  private async play(call: OwnCall, asked: Command): Promise<Answer> {
    for (let attempt = 0; attempt < LEAST_ATTEMPTS || performance.now() < call.giveUpAt; attempt++) {
      if (attempt > 0) await sleep(RETRY_AFTER_MS);
      const command = call.amended ?? asked;
      try {
        const answer =
          (await this.routeAndScreen(call, command)) ?? (await this.lockAndWrite(call, call.routed as Routed));
        if (answer) return answer;
      } catch (error) {
        if (codeOf(error) === "ER_LOCK_NOWAIT") continue;
        if (!isFailure(error, "lock_wait", "duplicate")) throw error;
        // With innodb_rollback_on_timeout the wait has ended the transaction, which `busy` would hide.
        await call.caller.check(await this.pool.one(readPlace));
        // A duplicate is the same key winning for another item, which the next attempt finds.
        if (error.kind === "lock_wait") break;
      }
    }
    return busy("The wait for the item ran out.");
  }

  /** Refuses without locks where the committed rows do, unless the caller's own changes could make a difference. */
  private async routeAndScreen(call: OwnCall, command: Command): Promise<Answer | null> {
    const [{ items: committed, settings, now }, place] = await Promise.all([
      this.engine.catalog.read([...collectRefs(command)]),
      this.pool.one(readPlace),
    ]);
    await call.caller.check(place);
    const routed = this.engine.route(command, settings);
    if (!("claims" in routed)) return routed;
    call.routed = routed;
    const {
      claims,
      rules: { screen },
    } = routed;
    const rows = new Rows();
    screen?.reads(rows, command);
    const judge = (states: readonly ItemState[]): Answer | null | undefined =>
      screen?.decide({ now, rows, items: new Map(states.map((state) => [state.settings.id, state])) }, command, claims);
    const refusal = judge(committed);
    if (!refusal) return null;
    const reads = rows.takeReads().map((read) => readRows(read, "none"));
    const [latest, ...found] = await this.peek((session) =>
      session.all([findItems(claims.map(({ item }) => item.id)), ...reads]),
    );
    const cause = (answer?: Answer | null): unknown => answer && "sku" in answer && pairKey(answer.code, answer.sku);
    return found.every((each) => each.rows.length === 0) && cause(judge(latest)) === cause(refusal) ? refusal : null;
  }

  /** Null if what was locked turned out not to be what the call needs. */
  private async lockAndWrite(call: OwnCall, routed: Routed): Promise<Answer | null> {
    const waitMs = Math.max(LEAST_WAIT_MS, call.giveUpAt - performance.now());
    const played = await playAlone(this.engine, this.statementsIn(call.caller, routed), [routed], { waitMs });
    if ("answers" in played) return played.answers[0] as Answer;
    call.amended = played.outdated ?? call.amended;
    return null;
  }

  private statementsIn(caller: CallerTransaction, { claims }: Routed): StoreTransaction {
    // The shards guard their own items' reservations. The key may have won other items, in a transaction that is still
    // open: waiting for that row would leave a gap lock if it were rolled back.
    const isGuarded = ({ lines }: StoredReservation): boolean =>
      lines.some(({ itemId }) => claims.some(({ item }) => item.id === itemId));
    return {
      read: async (wanted, reads, waitMs) => {
        await caller.run(readShards(wanted, waitMs));
        for (const read of reads) {
          if (isLocked(read.index) && read.index.table !== RESERVATIONS) await caller.run(readRows(read, waitMs));
        }
        const seen = await this.peek((session) => statementsOn(session).read(wanted, reads, "none"));
        const others = seen.found
          .flatMap(({ index, rows }) => (index.table === RESERVATIONS ? (rows as StoredReservation[]) : []))
          .filter((stored) => !isGuarded(stored));
        if ((await caller.run(readRows({ index: RESERVATIONS, keys: others }, "nowait"))) < others.length) {
          throw new StoreFailure("lock_wait", "The key's reservation was rolled back.", "ER_LOCK_NOWAIT");
        }
        return seen;
      },
      write: (writes) => caller.write(writes.flatMap(writeRows)).then(() => 0),
    };
  }

  private async peek<Value>(work: (session: Session) => Promise<Value>): Promise<Value> {
    try {
      return await transact(this.pool, { timeoutMs: READ_TIMEOUT_MS, isolation: "read uncommitted" }, work);
    } catch (error) {
      // It wrote nothing, so no outcome is in doubt.
      throw error instanceof CommitUnknown ? new StoreFailure("connection", error.message) : error;
    }
  }
}
