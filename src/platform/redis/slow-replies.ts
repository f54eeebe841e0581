import { performance } from "node:perf_hooks";

/** Gates change hands in several round trips, so with slower ones they hold sales up more than the row locks would. */
export const SLOW_MS = 50;

/** A clock that runs only while the event loop waits, so that a busy process does not take Redis for slow. */
export const idleClock = (): number => performance.nodeTiming.idleTime;

/** Tells a slow Redis from one hiccup, which makes every reply that is on its way late. */
export class SlowReplies {
  private firstAt: number | null = null;

  /** Notes a reply to a command sent at this reading of `idleClock`. True if it is the second slow round trip running. */
  note(sentAt: number): boolean {
    const now = idleClock();
    if (now - sentAt <= SLOW_MS) this.firstAt = null;
    else this.firstAt ??= now;
    return this.firstAt !== null && sentAt >= this.firstAt;
  }
}
