import { DrizzleQueryError } from "drizzle-orm";
import { codeOf, messageOf } from "../../ledger/errors.js";
import type { TypedEvent } from "../../ledger/events.js";
import { CommitUnknown } from "../../ledger/failure.js";
import type { Session } from "../../platform/mysql/session.js";
import type { CallbackPool } from "../../platform/mysql/user/callback-pool.js";
import { type CallbackContext, CallbackRun, DEFAULT_TIMEOUT_MS } from "../../platform/mysql/user/run-callback.js";
import { readThrown, Thrown } from "../../platform/mysql/user/thrown.js";
import type { AnySchema, LockTransaction, NoSchema, UserDrizzle } from "../../platform/mysql/user/user-drizzle.js";
import { type Cursor, lockCursorIfFree, moveCursor, noteFailure } from "./consumer-queries.js";
import type { ConsumeOptions, ConsumerId } from "./consumers.js";
import { findEvents } from "./feed-queries.js";
import { type Follower, pause, pauseAfter, type Surroundings, titleOf } from "./follow.js";

const DEFAULT_BATCH_SIZE = 1000;
const FIRST_PAUSE_MS = 125;
/** For the statements before and after the callback. */
const OWN_STATEMENTS_MS = 5000;
const MAX_MESSAGE_CHARACTERS = 500;

export type ConsumerCallback<Schema extends AnySchema = NoSchema> = (
  tx: LockTransaction<Schema>,
  events: TypedEvent[],
  context: CallbackContext,
) => unknown;

type Batch = Cursor & { size: number; startedAt: number };

/** One short line. Drizzle's own message holds the statement's values. */
function describe(failure: unknown): string {
  const message = readThrown(failure instanceof Thrown ? failure.error : failure, (error) =>
    error instanceof DrizzleQueryError
      ? `A statement failed (${codeOf(error.cause) ?? "no code"}).`
      : String(messageOf(error)),
  );
  return (message ?? "It threw a value that cannot be read.")
    .slice(0, MAX_MESSAGE_CHARACTERS)
    .replace(/[\p{Cc}\p{Bidi_Control}]/gu, " ");
}

/** Runs the user's callback in the transaction that locks and moves the cursor. */
export class Consumer implements Follower {
  readonly batchSize: number;
  private readonly timeoutMs: number;
  /** Halved by a timeout, so that a slow callback is not cut off at the same batch for ever. */
  private limit: number;

  constructor(
    readonly id: ConsumerId,
    private readonly callback: ConsumerCallback,
    options: ConsumeOptions,
    private readonly parts: Surroundings & { callbacks: CallbackPool; drizzle: UserDrizzle },
  ) {
    this.batchSize = options.batchSize ?? DEFAULT_BATCH_SIZE;
    this.timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.limit = this.batchSize;
  }

  readonly work: Follower["work"] = async () => {
    const { id, limit, timeoutMs } = this;
    const settings = { timeoutMs: OWN_STATEMENTS_MS, isolation: "repeatable read", longestWaitMs: timeoutMs } as const;
    let batch: Batch | undefined;
    try {
      await this.parts.callbacks.transact(settings, async (session) => {
        const [cursor] = await session.one(lockCursorIfFree(id));
        if (!cursor?.isDue) return;
        const events = await session.one(findEvents(cursor.position, limit));
        if (events.length === 0) return;
        batch = { ...cursor, size: events.length, startedAt: performance.now() };
        await this.runCallback(session, events);
        await session.one(moveCursor(id, batch.position + batch.size));
      });
    } catch (error) {
      // After a lost COMMIT, the cursor tells the next turn what happened.
      if (!batch || error instanceof CommitUnknown) throw error;
      await this.pauseAfterFailure(batch, describe(error));
      return "some";
    }
    if (!batch) return "none";
    if (performance.now() - batch.startedAt < timeoutMs / 4) this.limit = Math.min(2 * limit, this.batchSize);
    return batch.size === limit ? "more" : "some";
  };

  private async runCallback(session: Session, events: TypedEvent[]): Promise<void> {
    const { id, timeoutMs, callback } = this;
    const run = new CallbackRun(session, this.parts.drizzle, { name: id.name, timeoutMs }, (failure) => failure);
    session.setDeadline(timeoutMs + OWN_STATEMENTS_MS);
    await run
      .start((tx, context) => callback(tx, events, context))
      .finally(() => session.setDeadline(OWN_STATEMENTS_MS));
  }

  private async pauseAfterFailure({ position, failures, size, startedAt }: Batch, message: string): Promise<void> {
    const { pool, logger, signal } = this.parts;
    // A gateway that is closing refuses the callback's calls, which is no fault of the callback's.
    if (signal.aborted) return;
    if (performance.now() - startedAt >= this.timeoutMs) this.limit = Math.ceil(size / 2);
    const pauseMs = pauseAfter(failures + 1, FIRST_PAUSE_MS);
    logger.warn({}, `${titleOf(this.id)} failed after event ${position}, and tries again in ${pauseMs} ms: ${message}`);
    await pool.one(noteFailure(this.id, position, message, pauseMs));
    await pause(pauseMs, signal);
  }
}
