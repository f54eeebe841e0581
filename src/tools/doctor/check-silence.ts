import { setTimeout as sleep } from "node:timers/promises";
import { StoreFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { write } from "../../platform/mysql/query.js";
import { danger, type Finding } from "./finding.js";

const SILENCE_MS = 2500;
const TEST_TIMEOUT_MS = 5000;

/** Falls silent in a transaction that holds no lock, as a frozen gateway would, and looks whether MySQL ends it. */
export async function checkSilence(pool: ConnectionPool): Promise<Finding[]> {
  const hasLasted = await pool.use(TEST_TIMEOUT_MS, async (session) => {
    session.closeAfterUse();
    await session.all(["set wait_timeout = 1", "begin", "savepoint silence"].map(write));
    const lost = new AbortController();
    const endWatch = session.watchForLoss(() => lost.abort());
    await sleep(SILENCE_MS, undefined, { signal: lost.signal }).catch(() => {});
    endWatch();
    try {
      // A proxy may keep this connection open after it has lost its own, so only the savepoint tells.
      await session.one(write("release savepoint silence"));
      return true;
    } catch (error) {
      if (error instanceof StoreFailure && error.kind !== "deadline") return false;
      throw error;
    }
  });
  if (!hasLasted) return [];
  return [
    danger(
      "A silent transaction outlived its wait_timeout. A gateway that freezes would keep its rows locked, and stop their sale.",
      "Connect to MySQL directly or through a TCP proxy, or have the SQL proxy pass SET wait_timeout on.",
    ),
  ];
}
