import { setTimeout as sleep } from "node:timers/promises";
import { isCommitted } from "../mysql/event-queries.js";
import type { Pool } from "../mysql/pool.js";
import { lockShards } from "../mysql/shard-queries.js";
import { SILENCE_LIMIT_SECONDS, transact } from "../mysql/transaction.js";
import type { Written } from "./round.js";

/** Long enough for MySQL to end a transaction whose COMMIT never arrived. */
const GIVE_UP_AFTER_MS = (SILENCE_LIMIT_SECONDS + 2) * 1000;
const ROW_WAIT_MS = 500;
const ATTEMPT_TIMEOUT_MS = 1500;
const RETRY_AFTER_MS = 100;

/** Finds out what became of a round whose COMMIT got no reply. */
export async function learnOutcome(
  pool: Pool,
  { receipt, locked }: Written,
): Promise<"committed" | "run_again" | "unknown"> {
  // A round without events changed no item's figures, and whatever else it wrote can be written twice.
  if (!receipt) return "run_again";
  const giveUpAt = performance.now() + GIVE_UP_AFTER_MS;
  while (performance.now() < giveUpAt) {
    try {
      const committed = await transact(pool, { timeoutMs: ATTEMPT_TIMEOUT_MS }, async (session) => {
        if (await session.one(isCommitted(receipt))) return true;
        // The COMMIT may still be on its way. Once we hold its locks, it has ended one way or the other.
        const [, found] = await session.all([lockShards(locked, ROW_WAIT_MS), isCommitted(receipt)]);
        return found;
      });
      return committed ? "committed" : "run_again";
    } catch {
      await sleep(RETRY_AFTER_MS);
    }
  }
  return "unknown";
}
