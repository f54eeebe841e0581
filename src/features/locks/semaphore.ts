/** A number of places, first come first served. Waiting for one costs no connection and no Redis command. */
export class Semaphore {
  private readonly waiters = new Set<() => void>();
  private taken = 0;

  constructor(
    private readonly places: number,
    private readonly maxWaiting: number,
  ) {}

  get unused(): boolean {
    return this.taken === 0;
  }

  get hasRoom(): boolean {
    return this.taken < this.places;
  }

  /** Whether a place came free in time. One that did must be given back with `leave`. */
  enter(waitMs: number): boolean | Promise<boolean> {
    if (this.hasRoom) {
      this.taken += 1;
      return true;
    }
    if (waitMs <= 0 || this.waiters.size >= this.maxWaiting) return false;
    return new Promise((resolve) => {
      const answer = (admitted: boolean): void => {
        clearTimeout(timer);
        this.waiters.delete(admit);
        resolve(admitted);
      };
      const admit = (): void => answer(true);
      const timer = setTimeout(answer, waitMs, false);
      this.waiters.add(admit);
    });
  }

  leave(): void {
    const [admitNext] = this.waiters;
    if (admitNext) admitNext();
    else this.taken -= 1;
  }
}

/** One place for each key that is in use. */
export class KeyMutexes {
  private readonly mutexes = new Map<string, Semaphore>();

  constructor(private readonly maxWaiting: number) {}

  enter(key: string, waitMs: number): boolean | Promise<boolean> {
    const mutex = this.mutexes.get(key) ?? new Semaphore(1, this.maxWaiting);
    this.mutexes.set(key, mutex);
    return mutex.enter(waitMs);
  }

  leave(key: string): void {
    const mutex = this.mutexes.get(key);
    mutex?.leave();
    if (mutex?.unused) this.mutexes.delete(key);
  }
}
