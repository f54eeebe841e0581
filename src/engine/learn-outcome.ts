import type { Read } from "../ledger/tables.js";
import { sleep } from "./ports.js";
import { NO_SHARDS, type Written } from "./round.js";
import type { Services } from "./services.js";
import { OUTCOME_WAIT_MS } from "./timings.js";

const ROW_WAIT_MS = 500;
const ATTEMPT_TIMEOUT_MS = 1500;
const RETRY_AFTER_MS = 100;

/** Finds out what became of a round whose COMMIT got no reply. */
export async function learnOutcome(
  { store, clock, rulebook }: Services,
  { receipt, locked }: Written,
): Promise<"committed" | "run_again" | "unknown"> {
  // A round without events changed no item's totals, and whatever else it wrote can be written twice.
  if (!receipt) return "run_again";
  const reads: Read[] = [{ index: rulebook.tables.events, keys: [receipt] }];
  const giveUpAt = clock.now() + OUTCOME_WAIT_MS;
  while (clock.now() < giveUpAt) {
    try {
      return await store.transact({ timeoutMs: ATTEMPT_TIMEOUT_MS, expectsToWait: true }, async (tx) => {
        // The COMMIT may still be on its way. Once we hold its locks, it has ended one way or the other.
        for (const shards of [NO_SHARDS, locked]) {
          const { found } = await tx.read(shards, reads, ROW_WAIT_MS);
          if (found[0]?.rows[0]?.token === receipt.token) return "committed";
        }
        return "run_again";
      });
    } catch {
      await sleep(clock, RETRY_AFTER_MS);
    }
  }
  return "unknown";
}
