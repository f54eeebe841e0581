import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { StockgateError } from "../../ledger/errors.js";
import { isFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { type Query, query } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import { transact } from "../../platform/mysql/transaction.js";
import { eventBatches } from "./tables.js";

/** With fewer events a second, sales are not short of time. */
export const RUSH_PER_SECOND = 500;
export const RUSH_LASTS_MS = 2000;
const WATCH_MS = 20;
/** Looking takes time too, so a quiet feed is trusted for this long. */
const QUIET_LASTS_MS = 100;
const LONGEST_REST_MS = 3000;
const STEP_TIMEOUT_MS = 30_000;
const MOST_TRIES = 5;

type Sample = { lastId: number; events: number };

/** The events past this id. It reads only the last few batches, and counts each older one as one event. */
export function sampleFeed(afterId: number): Query<Sample> {
  return query(
    sql`select coalesce(max(id), 0) as lastId,
        coalesce(sum(if(id > ${afterId}, count, 0)) + greatest(0, cast(min(id) as signed) - 1 - ${afterId}), 0) as events
      from (select id, count from ${eventBatches} order by id desc limit 500) as latest`,
    (rows) => (rows as [Sample])[0],
  );
}

/**
 * Runs long work one short step at a time. While there is a rush, in any process, each step is followed by a rest of
 * `restPerMs` times its length. The feed shows whether there is one.
 */
export class Pace {
  private turn: Promise<unknown> = Promise.resolve();
  private restUntil = 0;
  private rushUntil = 0;
  private quietUntil = 0;

  constructor(
    readonly pool: ConnectionPool,
    private readonly restPerMs: number,
    readonly signal: AbortSignal,
  ) {}

  step<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.turn.then(async () => {
      await this.rest();
      if (this.signal.aborted) {
        throw new StockgateError(
          "unavailable",
          "The gateway is closing. Make the same call again, to finish its work.",
        );
      }
      const startedAt = performance.now();
      return work().finally(() => {
        this.restUntil = Math.max(this.restUntil, startedAt) + (performance.now() - startedAt) * (1 + this.restPerMs);
      });
    });
    this.turn = result.catch(() => {});
    return result;
  }

  read<Result>(statement: Query<Result>): Promise<Result> {
    return this.step(() => this.pool.read((session) => session.one(statement), STEP_TIMEOUT_MS));
  }

  /** A step that is one transaction. It runs again if it has met another's locks. */
  async transact<Result>(work: (session: Session) => Promise<Result>): Promise<Result> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.step(() => transact(this.pool, { timeoutMs: STEP_TIMEOUT_MS }, work));
      } catch (error) {
        if (tries === MOST_TRIES || !isFailure(error, "lock_wait", "deadlock")) throw error;
      }
    }
  }

  private async rest(): Promise<void> {
    const restMs = Math.min(LONGEST_REST_MS, this.restUntil - performance.now());
    // Looking would take longer than a short rest does, so those add up first.
    if (restMs < 2 * WATCH_MS) return;
    if (Math.max(this.rushUntil, this.quietUntil) < performance.now()) await this.watch(WATCH_MS);
    if (this.rushUntil > performance.now()) await this.watch(restMs);
    this.restUntil = 0;
  }

  /** Between two steps, so that no event of their own counts. */
  private async watch(forMs: number): Promise<void> {
    const { lastId } = await this.pool.one(sampleFeed(0));
    await sleep(forMs, undefined, { signal: this.signal }).catch(() => {});
    const { events } = await this.pool.one(sampleFeed(lastId));
    if (events >= (RUSH_PER_SECOND * forMs) / 1000) this.rushUntil = performance.now() + RUSH_LASTS_MS;
    else this.quietUntil = performance.now() + QUIET_LASTS_MS;
  }
}
