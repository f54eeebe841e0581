import type { Logger } from "../domain/logger.js";
import { repeat } from "./repeat.js";

const SWEEP_PAUSE_MS = 250;

/** Sweeps on a process timer, so that holds come back without Redis too. Returns the function that stops it. */
export function startExpiry(sweep: (signal: AbortSignal) => Promise<void>, logger: Logger): () => Promise<void> {
  const stop = new AbortController();
  const { signal } = stop;
  const ended = repeat(() => sweep(signal), { name: "The expiry sweep", pauseMs: SWEEP_PAUSE_MS, signal, logger });
  return () => {
    stop.abort();
    return ended;
  };
}
