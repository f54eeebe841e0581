import { randomBytes } from "node:crypto";
import { touchKeyRow } from "../features/locks/lock-queries.js";
import type { ConnectionPool } from "../platform/mysql/connection-pool.js";
import type { MysqlServer } from "../platform/mysql/connections.js";
import { readClock } from "../platform/mysql/query.js";

const READY_TIMEOUT_MS = 2000;
/** However often it is asked, the check costs a gateway one commit in this time. */
const WRITE_EVERY_MS = 1000;
/** One table can be out of space while the check's own row fits. Only the next sale can show that it has room again. */
const FULL_FOR_MS = 5000;

/**
 * Ready means that a write commits, since a server with a full disk goes on answering reads. The check has a pool of
 * its own, as a shared one looks the same when MySQL is busy as when it is frozen.
 */
export function checkReadiness(pool: ConnectionPool, sales: MysqlServer): () => Promise<boolean> {
  // Always the same row: behind a write that is stuck, the next ones time out, and do not pile up in the server.
  const touch = touchKeyRow({ key: "(readiness)", digest: randomBytes(32).toString("hex") });
  let writtenAt = Number.NEGATIVE_INFINITY;
  let underWay: Promise<boolean> | undefined;
  const ask = async (): Promise<boolean> => {
    await pool.read(async (session) => {
      await session.one(readClock);
      if (performance.now() - writtenAt < WRITE_EVERY_MS) return;
      await session.one(touch);
      writtenAt = performance.now();
    }, READY_TIMEOUT_MS);
    return performance.now() - sales.space.fullAt > FULL_FOR_MS;
  };
  return () => {
    underWay ??= ask()
      .catch(() => false)
      .finally(() => {
        underWay = undefined;
      });
    return underWay;
  };
}
