import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../ledger/errors.js";
import type { Crowd } from "./crowd.js";
import type { Stage } from "./stage.js";

const TICK_MS = 250;

export type Moment = {
  atMs: number;
  answersPerSecond: number | null;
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
  const tick = (): Moment => {
    const atMs = performance.now() - startedAt;
    const { count, p50Ms, p99Ms } = crowd.calls.lately.take();
    const answersPerSecond = Math.round((count * 1000) / (atMs - (timeline.at(-1)?.atMs ?? 0)));
    const times = count ? { p50Ms, p99Ms } : { p50Ms: null, p99Ms: null };
    const moment = { atMs, answersPerSecond, ...times, paid: crowd.paid };
    timeline.push(moment);
    onTick();
    return moment;
  };
  const timer = setInterval(tick, TICK_MS);
  return () => {
    clearInterval(timer);
    const before = timeline.at(-1);
    const last = tick();
    // Answers come a round at a time, so the rate over a last few milliseconds would dwarf the chart.
    if (before && last.atMs - before.atMs < TICK_MS / 2) last.answersPerSecond = null;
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
