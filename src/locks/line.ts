/** A first-come-first-served line for a number of places. Waiting in it costs no connection and no Redis command. */
export class Line {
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

/** A line of one place for each key that is in use. */
export class KeyLines {
  private readonly lines = new Map<string, Line>();

  constructor(private readonly maxWaiting: number) {}

  enter(key: string, waitMs: number): boolean | Promise<boolean> {
    const line = this.lines.get(key) ?? new Line(1, this.maxWaiting);
    this.lines.set(key, line);
    return line.enter(waitMs);
  }

  leave(key: string): void {
    const line = this.lines.get(key);
    line?.leave();
    if (line?.unused) this.lines.delete(key);
  }
}
