import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../domain/errors.js";
import type { Crowd } from "./crowd.js";
import type { Stage } from "./stage.js";

const TICK_MS = 250;

export type Moment = {
  atMs: number;
  answersPerSecond: number;
  p50Ms: number | null;
  p99Ms: number | null;
  paid: number;
};

/** Sampled, so a wait that is over between two samples is not seen. */
export type LockSamples = {
  samples: number;
  samplesWithWaits: number;
  mostWaiting: number;
  longestWaitMs: number;
  /** Connections that were seen with a transaction open for over 1 s. */
  longTransactions: number;
  longestTransactionMs: number;
  unreadable: string | null;
};

/** Records the crowd's progress until the function that it returns is called. */
export function watchCrowd(crowd: Crowd, onTick: () => void): () => Moment[] {
  const startedAt = performance.now();
  const timeline: Moment[] = [];
  const tick = (): void => {
    const atMs = performance.now() - startedAt;
    const { count, p50Ms, p99Ms } = crowd.lately.take();
    const answersPerSecond = Math.round((count * 1000) / (atMs - (timeline.at(-1)?.atMs ?? 0)));
    timeline.push({
      atMs,
      answersPerSecond,
      p50Ms: count ? p50Ms : null,
      p99Ms: count ? p99Ms : null,
      paid: crowd.paid,
    });
    onTick();
  };
  const timer = setInterval(tick, TICK_MS);
  return () => {
    clearInterval(timer);
    tick();
    return timeline;
  };
}

export async function sampleLocks(stage: Stage, signal: AbortSignal): Promise<LockSamples> {
  const waitCounts: number[] = [];
  const holders = new Set<number>();
  const worst = { longestWaitMs: 0, longestTransactionMs: 0, unreadable: null as string | null };
  while (!signal.aborted) {
    try {
      const { waits, transactions, unreadable } = await stage.lockWaits();
      worst.unreadable = unreadable;
      if (unreadable) break;
      waitCounts.push(new Set(waits.map((wait) => wait.waiter.connectionId)).size);
      worst.longestWaitMs = Math.max(worst.longestWaitMs, ...waits.map((wait) => wait.waitedMs));
      worst.longestTransactionMs = Math.max(worst.longestTransactionMs, ...transactions.map((each) => each.openMs));
      for (const { connectionId } of transactions) holders.add(connectionId);
    } catch (error) {
      if (waitCounts.length === 0) worst.unreadable = messageOf(error);
    }
    await sleep(TICK_MS, undefined, { signal }).catch(() => {});
  }
  return {
    samples: waitCounts.length,
    samplesWithWaits: waitCounts.filter(Boolean).length,
    mostWaiting: Math.max(0, ...waitCounts),
    longTransactions: holders.size,
    ...worst,
  };
}
