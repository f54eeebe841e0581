export const DURATION_BOUNDS_MS = [
  1, 2, 5, 10, 15, 20, 30, 50, 75, 100, 150, 250, 500, 1000, 2000, 5000, 10_000, 30_000,
];

/** Plain numbers. prom-client's own histogram hashes a label object for each value, which a sale cannot afford. */
export class Histogram {
  /** By bound, not cumulative. The last is for values above every bound. */
  readonly counts: number[];
  count = 0;
  sum = 0;

  constructor(readonly bounds: readonly number[] = DURATION_BOUNDS_MS) {
    this.counts = Array(bounds.length + 1).fill(0);
  }

  add(value: number): void {
    let index = 0;
    while (index < this.bounds.length && value > (this.bounds[index] as number)) index++;
    this.counts[index] = (this.counts[index] as number) + 1;
    this.count += 1;
    this.sum += value;
  }

  /** `bound` must be one of the bounds. */
  countOver(bound: number): number {
    return this.counts.slice(this.bounds.indexOf(bound) + 1).reduce((sum, count) => sum + count, 0);
  }
}
