import { type Clock, sleep } from "../../engine/ports.js";
import { isFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { transact } from "../../platform/mysql/transaction.js";
import { type IndexBuilder, indexSome } from "./feed-index.js";
import { findUnnumbered, readFeedEnd } from "./feed-queries.js";
import { readMarks } from "./marks.js";
import { RUSH_LASTS_MS, RUSH_PER_SECOND, sampleFeed } from "./pace.js";
import { numberCommitted } from "./read-events.js";

/** From the end of one run to the start of the next. */
export const INDEX_PAUSE_MS = 1000;
/** A flash sale is over by then, and has paid nothing. */
const STAND_BACK_MS = 30_000;
/** Over less time, one round would look like a rush. */
const LEAST_SAMPLE_MS = 250;
const TRICKLE_EVENTS = 500;
const STEP_TIMEOUT_MS = 10_000;

/** Keeps the feed's index up to date with the time that sales leave, so that a lookup finds little to do. */
export class IndexJob {
  private sample: { lastId: number; at: number } | null = null;
  private rush = { from: 0, until: Number.NEGATIVE_INFINITY };
  /** The mark, as this job last saw or left it. */
  private indexed: number | null = null;

  constructor(
    private readonly pool: ConnectionPool,
    private readonly builders: readonly IndexBuilder[],
    private readonly clock: Clock,
  ) {}

  /** Works until it has caught up, or should give way. In a long rush it rests for as long as it works. */
  async run(signal: AbortSignal): Promise<void> {
    const { clock } = this;
    while (!signal.aborted) {
      const startedAt = clock.now();
      await this.watchForRush();
      const isRush = startedAt < this.rush.until;
      if (isRush && startedAt < this.rush.from + STAND_BACK_MS) return;
      const hasMore = await this.step().catch((error: unknown) => {
        if (!isFailure(error, "lock_wait", "deadlock")) throw error;
      });
      if (!hasMore) return;
      if (isRush) await sleep(clock, clock.now() - startedAt, signal);
    }
  }

  /** The feed shows the sales of every process. */
  private async watchForRush(): Promise<void> {
    const [before, at] = [this.sample, this.clock.now()];
    if (before && at - before.at < LEAST_SAMPLE_MS) return;
    const { lastId, events } = await this.pool.one(sampleFeed(before?.lastId ?? 0));
    this.sample = { lastId, at };
    if (!before || events < (RUSH_PER_SECOND * (at - before.at)) / 1000) return;
    this.rush = { from: before.at < this.rush.until ? this.rush.from : at, until: at + RUSH_LASTS_MS };
  }

  /** Says whether another should follow at once. */
  private async step(): Promise<boolean> {
    const { pool, builders } = this;
    const [unnumbered, numberedEnd, { indexed }] = await pool.read((session) =>
      session.all([findUnnumbered(1), readFeedEnd, readMarks]),
    );
    // While somebody else moves the mark, a second worker would only double the share that sales lose.
    const isOwnTurn = indexed === this.indexed;
    this.indexed = indexed;
    if (!isOwnTurn) return false;
    let end = numberedEnd;
    if (indexed >= end) {
      if (unnumbered.length === 0) return false;
      await numberCommitted(pool);
      end = await pool.one(readFeedEnd);
    }
    const marks = await transact(pool, { timeoutMs: STEP_TIMEOUT_MS }, (session) => indexSome(session, builders, end));
    this.indexed = marks.indexed;
    // A trickle is left to add up until the next run, since each step costs a COMMIT or two.
    return marks.indexed < end || marks.indexed - indexed >= TRICKLE_EVENTS || indexed < numberedEnd;
  }
}
