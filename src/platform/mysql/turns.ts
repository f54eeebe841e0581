const MAX_WAITING = 10_000;
const PACE_WINDOW_MS = 500;

type Waiter = { until: number; answer(admitted: boolean): void };

/** Lets a number of callers in at once, first come first served. One whose turn would come too late hears so early. */
export class Turns {
  private readonly waiters: Waiter[] = [];
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Number.POSITIVE_INFINITY;
  private window = { since: 0, served: 0 };
  /** Milliseconds a turn, in the last two windows. The quicker one counts, so that one hiccup turns nobody away. */
  private paces = [0, 0];

  constructor(private free: number) {}

  /** Whether a turn came by `until`. One that did must be given back with `leave`. */
  enter(until: number): boolean | Promise<boolean> {
    if (this.free > 0) {
      this.free -= 1;
      return true;
    }
    if (this.waiters.length === 0) {
      this.window = { since: performance.now(), served: 0 };
      this.paces = [0, 0];
    }
    if (this.waiters.length >= MAX_WAITING || this.expectedAt(this.waiters.length + 1) > until) return false;
    if (until < this.timerAt) this.checkAt(until);
    return new Promise((answer) => this.waiters.push({ until, answer }));
  }

  leave(): void {
    const next = this.waiters.shift();
    if (!next) {
      this.free += 1;
      return;
    }
    next.answer(true);
    this.window.served += 1;
    const elapsedMs = performance.now() - this.window.since;
    if (elapsedMs >= PACE_WINDOW_MS) {
      this.paces = [elapsedMs / this.window.served, this.paces[0] ?? 0];
      this.window = { since: performance.now(), served: 0 };
    }
    if (elapsedMs >= PACE_WINDOW_MS || this.waiters.length === 0) this.turnAwayLate();
  }

  private expectedAt(place: number): number {
    return performance.now() + place * Math.min(...this.paces);
  }

  private turnAwayLate(): void {
    let soonest = Number.POSITIVE_INFINITY;
    for (const waiter of this.waiters.splice(0)) {
      if (this.expectedAt(this.waiters.length + 1) >= waiter.until) {
        waiter.answer(false);
      } else {
        this.waiters.push(waiter);
        soonest = Math.min(soonest, waiter.until);
      }
    }
    this.checkAt(soonest);
  }

  private checkAt(time: number): void {
    clearTimeout(this.timer);
    this.timerAt = time;
    if (Number.isFinite(time)) this.timer = setTimeout(() => this.turnAwayLate(), time - performance.now());
  }
}
