import { setTimeout as sleep } from "node:timers/promises";
import { validate as isUuid } from "uuid";
import { type Answer, type Change, type Command, changeOf, type Result, rulesOf } from "../domain/command.js";
import { decide } from "../domain/decide.js";
import { codeOf, StockgateError } from "../domain/errors.js";
import { CommitUnknown, isFailure, StoreFailure, toStockgateError } from "../domain/failure.js";
import { allShardsOf, type Claim, type ItemState, pairKey, type StoredReservation } from "../domain/records.js";
import { busy, unknownReservation } from "../domain/refusals.js";
import { poolsBeyond, route, skusOf } from "../domain/routing.js";
import { Rows } from "../domain/rows.js";
import { writesOf } from "../domain/writes.js";
import type { Engine } from "../engine/engine.js";
import { checkVersions, readView } from "../engine/round.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { readClock, readPlace } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { transact } from "../mysql/transaction.js";
import { type CallerTransaction, inTurn, type Transaction } from "../mysql/user/caller-transaction.js";
import { findItems } from "../store/item-queries.js";
import { readerOn } from "../store/mysql-store.js";
import { readRows, writeRows } from "../store/row-queries.js";
import { readShards } from "../store/shard-queries.js";

const READ_TIMEOUT_MS = 5000;
/** A locking read that meets no lock still takes some time. */
const LEAST_WAIT_MS = 100;
const LEAST_ATTEMPTS = 2;
const RETRY_AFTER_MS = 20;

/** One call. Its claims are known once it has been routed. */
type OwnCall = { caller: CallerTransaction; amended?: Command | undefined; claims: readonly Claim[]; giveUpAt: number };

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
      const read = readRows({ index: "reservations", keys: isUuid(id) ? [{ id }] : [] }, "none");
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
      call = { caller, claims: [], giveUpAt: performance.now() + waitMs };
      return work(call);
    }).catch(toStockgateError);
    this.engine.ports.observer.onAnswer(
      { command, claims: call?.claims ?? [] },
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
        const answer = (await this.routeAndScreen(call, command)) ?? (await this.lockAndWrite(call, command));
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
  private async routeAndScreen(call: OwnCall, command: Command, alsoRead: string[] = []): Promise<Answer | null> {
    const { catalog } = this.engine;
    const skus = [...(await catalog.settingsOf(skusOf(command))).keys(), ...alsoRead];
    const [place, committed, now] = await this.pool.read((session) =>
      session.all([readPlace, findItems(skus), readClock]),
    );
    await call.caller.check(place);
    const missed = poolsBeyond(new Set(skus), committed);
    if (missed.length > 0) return this.routeAndScreen(call, command, [...alsoRead, ...missed]);
    const claims = route(command, catalog.learn(committed));
    if (!Array.isArray(claims)) return claims;
    call.claims = claims;

    const { screen } = rulesOf(command);
    const rows = new Rows();
    screen?.reads(rows, command);
    const judge = (states: readonly ItemState[]): Answer | null | undefined =>
      screen?.decide(
        { now, rows, items: new Map(states.map((state) => [state.settings.sku, state])) },
        command,
        claims,
      );
    const refusal = judge(committed);
    if (!refusal) return null;
    const reads = rows.takeReads().map((read) => readRows(read, "none"));
    const [latest, ...found] = await this.peek((session) => session.all([findItems(skus), ...reads]));
    const cause = (answer?: Answer | null): unknown => answer && "sku" in answer && pairKey(answer.code, answer.sku);
    return found.every((each) => each.rows.length === 0) && cause(judge(latest)) === cause(refusal) ? refusal : null;
  }

  /** Null if what was locked turned out not to be what the call needs. */
  private async lockAndWrite(call: OwnCall, command: Command): Promise<Answer | null> {
    const { caller, claims, giveUpAt } = call;
    // All of them, since a transaction that is not ours cannot start again in order to borrow.
    const wanted = allShardsOf(claims.map(({ item }) => item));
    const routed = { command, claims };
    const plans = await this.engine.catalog.plans.for([routed]);
    const waitMs = Math.max(LEAST_WAIT_MS, giveUpAt - performance.now());
    await caller.run(readShards(wanted, waitMs));
    const queues = Array.from(new Set(claims.flatMap(({ item }) => item.queues)), (name) => ({ name }));
    await caller.run(readRows({ index: "queues", keys: queues }, waitMs));
    const view = await this.peek((session) => readView({ read: readerOn(session) }, [routed], wanted, "none", plans));
    // The shards guard their own items' reservations. The key may have won other items, in a transaction that is still
    // open: waiting for that row would leave a gap lock if it were rolled back.
    const isGuarded = ({ lines }: StoredReservation): boolean =>
      lines.some(({ sku }) => claims.some(({ item }) => item.sku === sku));
    const others = view.rows.loadedFrom("reservations").filter((stored) => !isGuarded(stored));
    if ((await caller.run(readRows({ index: "reservations", keys: others }, "nowait"))) < others.length) return null;
    if (!checkVersions(view, wanted)(routed)) return null;

    const { random } = this.engine.ports;
    const { ledger, answers, outdated } = decide(view, [routed], random);
    call.amended = outdated.get(routed) ?? call.amended;
    if (outdated.size > 0) return null;
    await caller.write(writesOf(ledger, random.newToken()).map(writeRows));
    const answer = answers.get(routed) as Answer | StockgateError;
    if (answer instanceof StockgateError) throw answer;
    return answer;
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
