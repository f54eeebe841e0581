import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { lock } from "proper-lockfile";
import { codeOf } from "../../ledger/errors.js";

/** A killed holder's lock lapses after this long. */
export const STALE_LOCK_MS = 4000;
const RETRY_AFTER_MS = 200;

/** Creates the folder and keeps other processes out of it. Returns the unlock function, or null after `waitMs`. */
export async function lockFolder(
  folder: string,
  waitMs: number,
  signal: AbortSignal | undefined,
): Promise<(() => Promise<void>) | null> {
  await mkdir(folder, { recursive: true });
  // A laptop that slept looks like a holder that died, which is no reason to crash.
  const options = { lockfilePath: join(folder, "in-use"), stale: STALE_LOCK_MS, onCompromised: (): void => {} };
  const giveUpAt = performance.now() + waitMs;
  while (performance.now() < giveUpAt) {
    try {
      const unlock = await lock(folder, options);
      return () => unlock().catch(() => {});
    } catch (error) {
      if (codeOf(error) !== "ELOCKED") throw error;
      await sleep(RETRY_AFTER_MS, undefined, { signal });
    }
  }
  return null;
}
