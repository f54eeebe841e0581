const BEAT_EVERY_MS = 1000;

/**
 * Asks every second, and reports each failure that follows another: one alone may be a pause of our own process.
 * Returns its stopper.
 */
export function startHeartbeat(ask: () => Promise<unknown>, onSilence: (error: unknown) => void): () => void {
  let missed = false;
  const timer = setInterval(async () => {
    try {
      await ask();
      missed = false;
    } catch (error) {
      if (missed) onSilence(error);
      missed = true;
    }
  }, BEAT_EVERY_MS).unref();
  return () => clearInterval(timer);
}
