import { setTimeout as sleep } from "node:timers/promises";
import { validate as isUuid } from "uuid";
import type { Engine } from "../../engine/engine.js";
import { playAlone } from "../../engine/play-alone.js";
import type { StoreTransaction } from "../../engine/ports.js";
import { checkVersions, NO_SHARDS } from "../../engine/round.js";
import type { Answer, Command, Result, Routed } from "../../ledger/command.js";
import { needsAllShards } from "../../ledger/command.js";
import { codeOf, StockgateError } from "../../ledger/errors.js";
import { isFailure, StoreFailure, toStockgateError } from "../../ledger/failure.js";
import { groupBy } from "../../ledger/group-by.js";
import type { Claim, ItemState, Shard, ShardSet } from "../../ledger/item.js";
import { allShardsOf, sumOf } from "../../ledger/item.js";
import { busy } from "../../ledger/refusals.js";
import { collectRefs } from "../../ledger/routing.js";
import { Rows } from "../../ledger/rows.js";
import { isLocked, pairKey } from "../../ledger/tables.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readRows, writeRows } from "../../platform/mysql/row-queries.js";
import { type CallerTransaction, inTurn, type Transaction } from "../../platform/mysql/user/caller-transaction.js";
import { readShards } from "../items/shard-queries.js";
import type { Seen } from "./caller-reads.js";
import { CallerReads } from "./caller-reads.js";
import type { Change } from "./on-reservation.js";
import { changeOf } from "./on-reservation.js";
import { unknownReservation } from "./refusals.js";
import type { StoredReservation } from "./reservation.js";
import { RESERVATIONS, RESERVATIONS_BY_KEY } from "./storage/rows.js";

/** A locking read that meets no lock still takes some time. */
const LEAST_WAIT_MS = 100;
const LEAST_ATTEMPTS = 2;
const RETRY_AFTER_MS = 20;
/**
 * For rounds and other processes, which may sell from a home shard between the look and the lock. A call that then finds
 * it short cannot always let go of it, and so may hold up the very rival whose shards it needs, until one is `busy`.
 */
const SPARE_UNITS = 64;

/** One call. Its claims are known once it has been routed. */
type OwnCall = {
  caller: CallerTransaction;
  amended?: Command | undefined;
  routed?: Routed;
  giveUpAt: number;
  /** False for a change that is expected to need no available units. */
  takesUnits: boolean;
  /** It has locked a home shard alone, after which a wait for that item's others would be out of key order. */
  wentHome?: true;
};

/**
 * A round of one call, inside the caller's transaction. That transaction only locks, by primary key, and writes.
 *
 * Under REPEATABLE READ its plain reads would be stale, and a locking read of a missing row (or a failed INSERT) would
 * lock a gap, and so hold up every other item's sales until the caller commits. So a connection of ours does the
 * reading, in READ UNCOMMITTED: of rows that the caller's locks guard, that shows the last commit and the caller's own
 * changes, and nothing else.
 *
 * A call locks only its user's home shard of each item, unless a look beforehand shows that to be short.
 */
export class CallerRounds {
  private readonly reads: CallerReads;
  /** By home shard, the units that this process's calls are about to take. */
  private readonly inFlight = new Map<string, number>();

  constructor(
    pool: ConnectionPool,
    private readonly engine: Engine,
    private readonly salt: string,
  ) {
    this.reads = new CallerReads(pool, engine.ports.clock, salt);
  }

  submit<C extends Command>(tx: Transaction, command: C, waitMs: number): Promise<Result<C>> {
    return this.observe(tx, command, waitMs, (call) => this.play(call, command));
  }

  change<C extends Change>(tx: Transaction, id: string, change: C, waitMs: number): Promise<Result<C>> {
    return this.observe(tx, change, waitMs, async (call) => {
      // The caller may not have committed the reservation yet.
      const keys = isUuid(id) ? [{ id: id.toLowerCase() }] : [];
      const { found } = await this.reads.peek(NO_SHARDS, [{ index: RESERVATIONS, keys }]);
      const stored = found[0]?.rows[0] as StoredReservation | undefined;
      if (!stored) return unknownReservation();
      call.takesUnits = change.kind === "amend" || change.kind === "exchange" || stored.status === "expired";
      return this.play(call, changeOf(stored, change));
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
      call = { caller, giveUpAt: performance.now() + waitMs, takesUnits: true };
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
        const answer = await this.attempt(call, command, attempt === 0);
        if (answer) return answer;
      } catch (error) {
        if (codeOf(error) === "ER_LOCK_NOWAIT") continue;
        if (!isFailure(error, "lock_wait", "duplicate")) throw error;
        // With innodb_rollback_on_timeout the wait has ended the transaction, which `busy` would hide.
        await call.caller.check((await this.reads.peek(NO_SHARDS, [])).place);
        // A duplicate is the same key winning for another item, which the next attempt finds.
        if (error.kind === "lock_wait") break;
      }
    }
    return busy("The wait for the item ran out.");
  }

  /** Null if what was locked turned out not to be what the call needs. */
  private async attempt(call: OwnCall, command: Command, mayRecall: boolean): Promise<Answer | null> {
    const { catalog } = this.engine;
    const refs = [...collectRefs(command)];
    const settings = mayRecall ? await catalog.settingsOf(refs) : (await catalog.read(refs)).settings;
    const routed = this.engine.route(command, settings);
    if (!("claims" in routed)) {
      await call.caller.check((await this.reads.peek(NO_SHARDS, [])).place);
      return routed;
    }
    call.routed = routed;
    const taken = call.takesUnits ? routed.claims : [];
    const needsBefore = this.countInFlight(taken, 1);
    try {
      const every = allShardsOf(routed.claims.map(({ item }) => item));
      const seen = await this.reads.peek(every, []);
      if (mayRecall && !checkVersions(seen, every)(routed)) return this.attempt(call, command, false);
      await call.caller.check(seen.place);
      const refusal = await this.screen(routed, seen);
      if (refusal) return refusal;
      // A call that ended during the look may be missing from it, and one that began since may get the lock first.
      const needs = this.countInFlight(taken, 0).map((units, at) => Math.max(units, needsBefore[at] ?? 0));
      const wanted = this.shardsToLock(call, routed, seen.shards, needs);
      return await this.lockAndWrite(call, routed, wanted);
    } finally {
      this.countInFlight(taken, -1);
    }
  }

  /** `needs` is what this process is about to take from the home shard of each claim. */
  private shardsToLock(call: OwnCall, routed: Routed, shards: readonly Shard[], needs: readonly number[]): ShardSet {
    const wanted = new Map(allShardsOf(routed.claims.map(({ item }) => item)));
    const { wentHome } = call;
    for (const [at, { item, homeShard }] of routed.claims.entries()) {
      if (item.shards === 1 || needsAllShards(routed, item)) continue;
      const all = shards.filter(({ itemId }) => itemId === item.id);
      const need = needs[at] ? needs[at] + SPARE_UNITS : 0;
      if (wentHome || (all.find(({ shard }) => shard === homeShard)?.available ?? 0) >= need) {
        wanted.set(item.id, new Set([homeShard]));
        call.wentHome = true;
      } else if (sumOf(all, "available") >= need * item.shards) this.engine.ports.onShardRanDry(item);
    }
    return wanted;
  }

  /** Adds the claims so many times, and gives what is then in flight on the home shard of each. */
  private countInFlight(claims: readonly Claim[], times: number): number[] {
    return claims.map(({ item, homeShard, units }) => {
      const key = `${item.id} ${homeShard}`;
      const sum = (this.inFlight.get(key) ?? 0) + times * units;
      if (sum > 0) this.inFlight.set(key, sum);
      else this.inFlight.delete(key);
      return sum;
    });
  }

  /** Refuses without locks where the committed rows do, unless the caller's own changes could make a difference. */
  private async screen({ command, claims, rules: { screen } }: Routed, latest: Seen): Promise<Answer | null> {
    if (!screen) return null;
    const rows = new Rows();
    screen.reads(rows, command);
    const judge = (states: readonly ItemState[], now: string): Answer | null =>
      screen.decide({ now, rows, items: new Map(states.map((state) => [state.settings.id, state])) }, command, claims);
    const shardsOf = groupBy(latest.shards, ({ itemId }) => itemId);
    // No screen goes by `stock`.
    const states = claims.map(({ item }) => ({ settings: item, stock: 0, shards: shardsOf.get(item.id) ?? [] }));
    const likely = judge(states, latest.now);
    if (!likely) return null;
    const [{ items: committed, now }, { found }] = await Promise.all([
      this.engine.catalog.read(claims.map(({ item }) => item.id)),
      this.reads.peek(NO_SHARDS, rows.takeReads()),
    ]);
    const isCurrent = claims.every(({ item }) =>
      committed.some(({ settings }) => settings.id === item.id && settings.version === item.version),
    );
    const refusal = isCurrent ? judge(committed, now) : null;
    const cause = (answer: Answer | null): unknown => answer && "sku" in answer && pairKey(answer.code, answer.sku);
    return found.every((each) => each.rows.length === 0) && cause(likely) === cause(refusal) ? refusal : null;
  }

  private async lockAndWrite(call: OwnCall, routed: Routed, wanted: ShardSet): Promise<Answer | null> {
    const waitMs = Math.max(LEAST_WAIT_MS, call.giveUpAt - performance.now());
    const statements = this.statementsIn(call.caller, routed);
    const played = await playAlone(this.engine, statements, [routed], { waitMs, wanted });
    if ("answers" in played) return played.answers[0] as Answer;
    if ("outdated" in played) {
      call.amended = played.outdated ?? call.amended;
      return null;
    }
    const short = routed.claims.filter(({ item }) => played.short.includes(item.id));
    const { shards } = await this.reads.peek(allShardsOf(short.map(({ item }) => item)), []);
    const more = await lockLenders(call.caller, short, wanted, shards);
    if (more) return this.lockAndWrite(call, routed, more);
    // Whoever has the units may be waiting for the home shard.
    await call.caller.undo();
    return null;
  }

  private statementsIn(caller: CallerTransaction, { claims }: Routed): StoreTransaction {
    // The key may have won other items, in a transaction that is still open: waiting for that row would leave a gap lock
    // if it were rolled back. On these items, such a transaction would have the home shard.
    const isOnTheseItems = ({ lines }: StoredReservation): boolean =>
      lines.some(({ itemId }) => claims.some(({ item }) => item.id === itemId));
    return {
      read: async (wanted, reads, waitMs) => {
        await caller.run(readShards(wanted, waitMs));
        for (const read of reads) {
          if (isLocked(read.index) && read.index !== RESERVATIONS_BY_KEY) await caller.run(readRows(read, waitMs));
        }
        const seen = await this.reads.peek(wanted, reads);
        const won = seen.found.flatMap(({ index, rows }) =>
          index === RESERVATIONS_BY_KEY ? (rows as StoredReservation[]) : [],
        );
        if (won.length === 0) return seen;
        const locking = won.every(isOnTheseItems) ? waitMs : "nowait";
        if ((await caller.run(readRows({ index: RESERVATIONS, keys: won }, locking))) < won.length) {
          throw new StoreFailure("lock_wait", "The key's reservation was rolled back.", "ER_LOCK_NOWAIT");
        }
        // Only now is it certain that nobody else is changing the row.
        return this.reads.peek(wanted, reads);
      },
      write: (writes) => caller.write(writes.flatMap((write) => writeRows(write, this.salt))).then(() => 0),
    };
  }
}

/**
 * Adds to the `locked` shards those that cover the claims, or else all of an item's, which can prove it sold out. It never
 * waits, since that could be out of key order. Null if others' locks leave an item with neither.
 */
async function lockLenders(
  caller: CallerTransaction,
  short: readonly Claim[],
  locked: ShardSet,
  shards: readonly Shard[],
): Promise<ShardSet | null> {
  const more = new Map(locked);
  for (const { item, units } of short) {
    const ours = new Set(locked.get(item.id));
    const all = shards.filter(({ itemId }) => itemId === item.id).sort((a, b) => b.available - a.available);
    const isCovered = (): boolean =>
      sumOf(
        all.filter(({ shard }) => ours.has(shard)),
        "available",
      ) >= units;
    for (const { shard } of all.filter(({ shard }) => !ours.has(shard))) {
      if ((await caller.run(readShards(new Map([[item.id, new Set([shard])]]), "skip_locked"))) === 0) continue;
      ours.add(shard);
      if (isCovered()) break;
    }
    if (ours.size === locked.get(item.id)?.size || (ours.size < item.shards && !isCovered())) return null;
    more.set(item.id, ours);
  }
  return more;
}
