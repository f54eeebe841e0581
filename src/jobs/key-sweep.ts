import type { Logger } from "../domain/logger.js";
import { startSweep } from "./sweep.js";

const KEY_SWEEP_PAUSE_MS = 10_000;

/** Keeps one-off lock keys from piling up. Returns the function that stops it. */
export function startKeySweep(sweep: (signal: AbortSignal) => Promise<void>, logger: Logger): () => Promise<void> {
  return startSweep(sweep, { name: "The sweep of lock keys", pauseMs: KEY_SWEEP_PAUSE_MS, logger });
}
