import { setTimeout as sleep } from "node:timers/promises";

export type Load = {
  /** The most visits under way at once. */
  callers: number;
  /** Ends the load after this many visits, or at `untilMs` on the `performance` clock, or when `signal` fires. */
  visits: number;
  untilMs: number;
  signal?: AbortSignal;
  /** Visits fall due at this rate, however slow the answers. Without it, each is due when a caller is free. */
  perSecond?: number | undefined;
};

/**
 * Sends visits, and returns how many. Time one from `dueAtMs`: at a fixed rate that counts its wait for a free caller,
 * which a real buyer would have spent waiting too.
 */
export async function drive(
  { callers, visits, untilMs, signal, perSecond }: Load,
  visit: (index: number, dueAtMs: number) => Promise<unknown>,
): Promise<number> {
  const startedAt = performance.now();
  let taken = 0;
  let sent = 0;
  async function call(): Promise<void> {
    while (taken < visits && !signal?.aborted) {
      const now = performance.now();
      const index = taken++;
      const dueAt = perSecond ? startedAt + (index * 1000) / perSecond : now;
      if (Math.max(now, dueAt) >= untilMs) return;
      if (dueAt > now) await sleep(Math.ceil(dueAt - now), undefined, { signal }).catch(() => {});
      if (signal?.aborted) return;
      sent += 1;
      await visit(index, Math.min(dueAt, performance.now()));
    }
  }
  await Promise.all(Array.from({ length: callers }, call));
  return sent;
}
