import { once } from "node:events";
import { CleanUp } from "../platform/clean-up.js";

/**
 * Runs `start`, waits for a signal to stop, then undoes what `start` registered.
 * A repeated signal changes nothing, since npm passes Ctrl-C on and so the process gets it twice.
 */
export async function untilStopped(
  start: (cleanUp: CleanUp, signal: AbortSignal, stop: () => void) => Promise<void>,
): Promise<void> {
  const stop = new AbortController();
  const stopped = once(stop.signal, "abort");
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop.abort());
  const cleanUp = new CleanUp();
  try {
    await start(cleanUp, stop.signal, () => stop.abort());
    await stopped;
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    await cleanUp.run();
  }
}
