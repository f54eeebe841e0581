const PACE_WINDOW_MS = 500;

type Waiter = { until: number; answer(admitted: boolean): void };

type Limits = {
  maxWaiting?: number;
  /** Whether a caller whose turn would come too late, at the present pace, hears so early. */
  foresees?: boolean;
};

/** Lets a number of callers in at once, first come first served. */
export class Semaphore {
  private readonly waiters: Waiter[] = [];
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Number.POSITIVE_INFINITY;
  private window = { since: 0, served: 0 };
  /** Milliseconds a turn, in the last two windows. The quicker one counts, so that one hiccup turns nobody away. */
  private paces = [0, 0];
  private taken = 0;

  constructor(
    private readonly places: number,
    private readonly limits: Limits = {},
  ) {}

  get unused(): boolean {
    return this.taken === 0;
  }

  /** Whether a turn came by `until`. One that did must be given back with `leave`. */
  enter(until: number): boolean | Promise<boolean> {
    if (this.taken < this.places) {
      this.taken += 1;
      return true;
    }
    if (this.waiters.length === 0) {
      this.window = { since: performance.now(), served: 0 };
      this.paces = [0, 0];
    }
    const { maxWaiting = 10_000 } = this.limits;
    if (this.waiters.length >= maxWaiting || this.expectedAt(this.waiters.length + 1) >= until) return false;
    if (until < this.timerAt) this.checkAt(until);
    return new Promise((answer) => this.waiters.push({ until, answer }));
  }

  leave(): void {
    const next = this.waiters.shift();
    if (!next) {
      this.taken -= 1;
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
    return performance.now() + (this.limits.foresees ? place * Math.min(...this.paces) : 0);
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

/** One place for each key that is in use. Waiting for it costs no connection and no Redis command. */
export class KeyMutexes {
  private readonly mutexes = new Map<string, Semaphore>();

  constructor(private readonly maxWaiting: number) {}

  enter(key: string, waitMs: number): boolean | Promise<boolean> {
    const mutex = this.mutexes.get(key) ?? new Semaphore(1, { maxWaiting: this.maxWaiting });
    this.mutexes.set(key, mutex);
    return mutex.enter(performance.now() + waitMs);
  }

  leave(key: string): void {
    const mutex = this.mutexes.get(key);
    mutex?.leave();
    if (mutex?.unused) this.mutexes.delete(key);
  }
}
