import { createHistogram } from "node:perf_hooks";

export type Percentiles = { count: number; p50Ms: number; p90Ms: number; p99Ms: number; maxMs: number };

/** Takes the same memory for any number of samples, and is exact to three digits. */
export class Latencies {
  private readonly microseconds = createHistogram();

  add(elapsedMs: number): void {
    this.microseconds.record(Math.max(1, Math.round(elapsedMs * 1000)));
  }

  /** Returns the figures so far, and starts afresh. */
  take(): Percentiles {
    const at = (percent: number): number => this.microseconds.percentile(percent) / 1000;
    const figures = { count: this.microseconds.count, p50Ms: at(50), p90Ms: at(90), p99Ms: at(99), maxMs: at(100) };
    this.microseconds.reset();
    return figures;
  }
}
