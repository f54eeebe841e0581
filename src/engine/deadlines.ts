import type { Clock } from "./ports.js";

/** A deadline may come this much late, and never early. */
const SHARED_FOR_MS = 4;

type Waiter = { onDeadline(deadline: Deadline): void };

/** One timer for all who began the same wait at about the same time. */
export class Deadline {
  private waiters: Waiter[] = [];
  private pending = 0;
  private readonly timer: unknown;

  constructor(
    private readonly clock: Clock,
    private readonly waitMs: number,
    private readonly startedAt: number,
  ) {
    this.timer = clock.setTimer(() => {
      for (const waiter of this.waiters.splice(0)) waiter.onDeadline(this);
    }, waitMs + SHARED_FOR_MS);
  }

  fits(waitMs: number, now: number): boolean {
    return waitMs === this.waitMs && now - this.startedAt < SHARED_FOR_MS && this.waiters.length > 0;
  }

  join(waiter: Waiter): void {
    this.waiters.push(waiter);
    this.pending += 1;
  }

  /** A waiter that has left may still be told of the deadline. */
  leave(): void {
    this.pending -= 1;
    if (this.pending > 0) return;
    this.waiters = [];
    this.clock.clearTimer(this.timer);
  }
}

export class Deadlines {
  private latest: Deadline | undefined;

  constructor(readonly clock: Clock) {}

  join(waiter: Waiter, waitMs: number, now: number): Deadline {
    if (!this.latest?.fits(waitMs, now)) this.latest = new Deadline(this.clock, waitMs, now);
    this.latest.join(waiter);
    return this.latest;
  }
}
