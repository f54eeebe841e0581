import { sql } from "drizzle-orm";
import { CommitUnknown, MysqlFailure } from "./failure.js";
import { IDLE_TIMEOUT_SECONDS, type Pool } from "./pool.js";
import { write } from "./query.js";
import type { Session } from "./session.js";

/** MySQL ends a transaction whose client has been silent for this long, so a frozen process loses its locks. */
export const SILENCE_LIMIT_SECONDS = 3;

const watchForSilence = write(sql.raw(`set wait_timeout = ${SILENCE_LIMIT_SECONDS}`));
const stopWatching = write(sql.raw(`set wait_timeout = ${IDLE_TIMEOUT_SECONDS}`));
const begin = write(sql`begin`);
export const commit = write(sql`commit`);
export const rollback = write(sql`rollback`);

export type TransactionOptions = {
  timeoutMs: number;
  /** READ COMMITTED unless given. */
  isolation?: "repeatable read" | "read uncommitted";
  /** The pool's connections have autocommit off, and `work` sets the isolation level and the silence limit. */
  implicit?: boolean;
};

/**
 * Commits when `work` returns and rolls back when it throws.
 * Throws `CommitUnknown` if COMMIT may have reached the server; after any other error nothing was written.
 */
export function transact<Result>(
  pool: Pool,
  { timeoutMs, isolation, implicit }: TransactionOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return pool.use(timeoutMs, async (session) => {
    const giveUp = (): void => session.abandon(new MysqlFailure("connection", "The transaction did not end cleanly."));
    const setIsolation = write(isolation ? sql.raw(`set transaction isolation level ${isolation}`) : null);
    if (!implicit) session.sendWithNext([watchForSilence, setIsolation, begin]);
    const afterwards = implicit ? [] : [stopWatching];
    let result: Result;
    try {
      result = await work(session);
      if (session.broken) throw new MysqlFailure("deadline", "The transaction ran out of time before its COMMIT.");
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
