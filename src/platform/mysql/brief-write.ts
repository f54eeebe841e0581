import { StoreFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "./connection-pool.js";
import { type Query, select, write } from "./query.js";
import type { Session } from "./session.js";

const MARK = "/* stockgate: brief write */";

/**
 * A user with no privilege sees, and may end, its own connections. After a restart or a failover a thread id can be
 * somebody else's, so only those count that are running a marked write: never a COMMIT that waits for a replica.
 */
const listWriting = select("show processlist", (row: { Id: number; Info: string | null }) =>
  row.Info?.includes(MARK) ? row.Id : null,
);

/**
 * Runs the writes. If MySQL is still working on them after `waitMs`, it ends their transaction and fails with `lock_wait`.
 * MySQL itself lets a write wait for a lock for a second at least, and meanwhile keeps all the locks that it has.
 */
export async function writeBriefly<Result>(
  session: Session,
  control: ConnectionPool,
  waitMs: number,
  writes: readonly Query<Result>[],
): Promise<Result[]> {
  let ended = false;
  async function interrupt(): Promise<void> {
    const { threadId } = session.connection;
    // The delay may be the network's, or this process's own.
    if (!(await control.one(listWriting)).includes(threadId) || ended) return;
    session.abandon(new StoreFailure("lock_wait", "A write waited for another client's lock."));
    await control.use(1000, (other) => other.one(write(`kill ${threadId}`)));
  }
  const writing = session.all(writes.map(({ sql, read }) => ({ sql: sql && `${MARK} ${sql}`, read })));
  const timer = setTimeout(() => interrupt().catch(() => {}), waitMs);
  try {
    return await writing;
  } finally {
    ended = true;
    clearTimeout(timer);
  }
}
