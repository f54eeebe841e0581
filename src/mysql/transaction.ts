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
const repeatableRead = write(sql`set transaction isolation level repeatable read`);
const commit = write(sql`commit`);
const rollback = write(sql`rollback`);

export type TransactionOptions = {
  timeoutMs: number;
  /** All reads see one snapshot. Otherwise the transaction is READ COMMITTED. */
  snapshot?: boolean;
};

/**
 * Commits when `work` returns and rolls back when it throws.
 * Throws `CommitUnknown` if COMMIT may have reached the server; after any other error nothing was written.
 */
export function transact<Result>(
  pool: Pool,
  { timeoutMs, snapshot }: TransactionOptions,
  work: (session: Session) => Promise<Result>,
): Promise<Result> {
  return pool.use(timeoutMs, async (session) => {
    const giveUp = (): void => session.abandon(new MysqlFailure("connection", "The transaction did not end cleanly."));
    session.sendWithNext(snapshot ? [watchForSilence, repeatableRead, begin] : [watchForSilence, begin]);
    let result: Result;
    try {
      result = await work(session);
      if (session.broken) throw new MysqlFailure("deadline", "The transaction ran out of time before its COMMIT.");
    } catch (error) {
      await session.all([rollback, stopWatching]).catch(giveUp);
      throw error;
    }
    try {
      await session.all([commit, stopWatching]);
    } catch (cause) {
      giveUp();
      throw new CommitUnknown("COMMIT got no reply.", { cause });
    }
    return result;
  });
}
