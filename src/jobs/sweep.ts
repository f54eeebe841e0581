import type { Logger } from "../domain/logger.js";
import { repeat } from "./repeat.js";

/** Repeats `sweep` on a process timer. Returns the function that stops it, and waits for the run under way. */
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
