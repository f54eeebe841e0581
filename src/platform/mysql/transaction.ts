import { SILENCE_LIMIT_SECONDS } from "../../engine/timings.js";
import { CommitUnknown, StoreFailure } from "../../ledger/failure.js";
import { type ConnectionPool, IDLE_TIMEOUT_SECONDS } from "./connection-pool.js";
import { write } from "./query.js";
import type { Session } from "./session.js";

const watchForSilence = write(`set wait_timeout = ${SILENCE_LIMIT_SECONDS}`);
const stopWatching = write(`set wait_timeout = ${IDLE_TIMEOUT_SECONDS}`);
const begin = write("begin");
export const commit = write("commit");
export const rollback = write("rollback");

export type TransactionOptions = {
  timeoutMs: number;
  /** READ COMMITTED unless given. */
  isolation?: "repeatable read" | "read uncommitted" | undefined;
  /** The pool's connections have autocommit off, and `work` sets the isolation level and the silence limit. */
  implicit?: boolean;
};

/**
 * Commits when `work` returns and rolls back when it throws.
 * Throws `CommitUnknown` if COMMIT may have reached the server; after any other error nothing was written.
 */
export function transact<Result>(
  pool: ConnectionPool,
  { timeoutMs, isolation, implicit }: TransactionOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return pool.use(timeoutMs, async (session) => {
    const giveUp = (): void => session.abandon(new StoreFailure("connection", "The transaction did not end cleanly."));
    const setIsolation = write(isolation ? `set transaction isolation level ${isolation}` : null);
    if (!implicit) session.sendWithNext([watchForSilence, setIsolation, begin]);
    const afterwards = implicit ? [] : [stopWatching];
    let result: Result;
    try {
      result = await work(session);
      if (session.broken) throw new StoreFailure("deadline", "The transaction ran out of time before its COMMIT.");
    } catch (error) {
      await session.all([rollback, ...afterwards]).catch(giveUp);
      throw error;
    }
    try {
      await session.all([commit, ...afterwards]);
    } catch (cause) {
      giveUp();
      throw new CommitUnknown("COMMIT got no reply.", { cause });
    }
    return result;
  });
}
