import { randomBytes } from "node:crypto";
import { readClockUnder } from "../features/feed/salt.js";
import { touchKeyRow } from "../features/locks/lock-queries.js";
import { messageOf } from "../ledger/errors.js";
import type { Logger } from "../platform/logger.js";
import type { ConnectionPool } from "../platform/mysql/connection-pool.js";
import type { MysqlServer } from "../platform/mysql/connections.js";

const READY_TIMEOUT_MS = 2000;
/** However often it is asked, the check costs a gateway one commit in this time. */
const WRITE_EVERY_MS = 1000;
/** One table can be out of space while the check's own row fits. Only the next sale can show that it has room again. */
const FULL_FOR_MS = 5000;

/**
 * Ready means that a write commits, since a server with a full disk goes on answering reads. The check has a pool of
 * its own, as a shared one looks the same when MySQL is busy as when it is frozen. A database that no longer has the
 * gateway's `salt` fails every sale, and so fails this too.
 */
export function checkReadiness(
  pool: ConnectionPool,
  sales: MysqlServer,
  salt: string,
  logger: Logger,
): () => Promise<boolean> {
  // Always the same row: behind a write that is stuck, the next ones time out, and do not pile up in the server.
  const touch = touchKeyRow({ key: "(readiness)", digest: randomBytes(32).toString("hex") });
  let writtenAt = Number.NEGATIVE_INFINITY;
  let underWay: Promise<boolean> | undefined;
  let lastCause: string | null = null;
  const findCause = async (): Promise<string | null> => {
    await pool.read(async (session) => {
      await session.one(readClockUnder(salt));
      if (performance.now() - writtenAt < WRITE_EVERY_MS) return;
      await session.one(touch);
      writtenAt = performance.now();
    }, READY_TIMEOUT_MS);
    return performance.now() - sales.space.fullAt > FULL_FOR_MS ? null : "MySQL has no space for a sale.";
  };
  // A probe needs no key, so only the log has the cause.
  const judge = (cause: string | null): boolean => {
    if (cause !== null && cause !== lastCause) logger.warn({}, `Not ready. ${cause}`);
    lastCause = cause;
    return cause === null;
  };
  return () => {
    underWay ??= findCause()
      .catch(messageOf)
      .then(judge)
      .finally(() => {
        underWay = undefined;
      });
    return underWay;
  };
}
