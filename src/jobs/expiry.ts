import type { Logger } from "../domain/logger.js";
import { startSweep } from "./sweep.js";

const SWEEP_PAUSE_MS = 250;

/** Sweeps on a process timer, so that holds come back without Redis too. Returns the function that stops it. */
export function startExpiry(sweep: (signal: AbortSignal) => Promise<void>, logger: Logger): () => Promise<void> {
  return startSweep(sweep, { name: "The expiry sweep", pauseMs: SWEEP_PAUSE_MS, logger });
}
