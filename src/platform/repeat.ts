import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../ledger/errors.js";
import type { Logger } from "./logger.js";

/** Runs `task` now, and again `pauseMs` after each run, until `signal` fires. Resolves once the last run has ended. */
export async function repeat(
  task: () => Promise<void>,
  { name, pauseMs, signal, logger }: { name: string; pauseMs: number; signal: AbortSignal; logger: Logger },
): Promise<void> {
  let lastFailure: string | undefined;
  while (!signal.aborted) {
    try {
      await task();
      lastFailure = undefined;
    } catch (error) {
      // An outage is logged once, not at every run.
      const failure = messageOf(error);
      if (failure !== lastFailure && !signal.aborted)
        logger.warn({}, `${name} failed, and will go on trying: ${failure}`);
      lastFailure = failure;
    }
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
}

/** Repeats `sweep` on a process timer, so it needs no Redis. Returns the function that stops it and waits for its run. */
export function startSweep(
  sweep: (signal: AbortSignal) => Promise<void>,
  settings: { name: string; pauseMs: number; logger: Logger },
): () => Promise<void> {
  const stop = new AbortController();
  const { signal } = stop;
  const ended = repeat(() => sweep(signal), { ...settings, signal });
  return () => {
    stop.abort();
    return ended;
  };
}
