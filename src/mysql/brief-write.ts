import { sql } from "drizzle-orm";
import { MysqlFailure } from "./failure.js";
import type { Pool } from "./pool.js";
import { select, write } from "./query.js";
import type { Session } from "./session.js";

const ROUND_WRITE = /^\s*(insert into `sg_|update (`sg_|\(values)|delete gone )/;

/**
 * A user with no privilege sees, and may end, its own connections. After a restart or a failover a thread id can be
 * somebody else's, so only those count that are running a round's write: never a COMMIT that waits for a replica.
 */
const listWriting = select(sql`show processlist`, (row: { Id: number; Info: string | null }) =>
  ROUND_WRITE.test(row.Info ?? "") ? row.Id : null,
);

/**
 * Ends the transaction of a write that MySQL is still working on after `waitMs`, and fails it with `lock_wait`.
 * MySQL itself lets a write wait for a lock for a second at least, and meanwhile keeps all the locks that it has.
 */
export async function writeBriefly<Result>(
  session: Session,
  control: Pool,
  waitMs: number,
  writing: Promise<Result>,
): Promise<Result> {
  let ended = false;
  async function interrupt(): Promise<void> {
    const { threadId } = session.connection;
    // The delay may be the network's, or this process's own.
    if (!(await control.one(listWriting)).includes(threadId) || ended) return;
    session.abandon(new MysqlFailure("lock_wait", "A write waited for another client's lock."));
    await control.use(1000, (other) => other.one(write(sql`kill ${threadId}`)));
  }
  const timer = setTimeout(() => interrupt().catch(() => {}), waitMs);
  try {
    return await writing;
  } finally {
    ended = true;
    clearTimeout(timer);
  }
}
