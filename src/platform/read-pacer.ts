import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import { StoreFailure } from "../ledger/failure.js";
import { Semaphore } from "./semaphore.js";

/** With fewer calls waiting, or fewer succeeding between two samples, sales are not short of time. */
const CROWD = 16;
const SAMPLE_EVERY_MS = 250;
const REST_PER_MS_OF_WORK = 2;
const LONGEST_REST_MS = 1000;

/**
 * Keeps one kind of read from crowding sales out of the processor, here and in MySQL. While a crowd is buying, these
 * reads go one at a time, with a rest after each that grows with its cost. Otherwise it does nothing.
 */
export class ReadPacer {
  private readonly turns = new Semaphore(1, { foresees: true });
  private sample = { at: 0, successes: 0, wasSelling: false };

  constructor(
    private readonly engine: Engine,
    private readonly waitMs = 5000,
  ) {}

  async run<Result>(read: () => Promise<Result>): Promise<Result> {
    if (!this.isCrowded) return read();
    if (!(await this.turns.enter(performance.now() + this.waitMs)))
      throw new StoreFailure("overload", "Too many reads are waiting.");
    const startedAt = performance.now();
    try {
      return await read();
    } finally {
      void this.rest(startedAt);
    }
  }

  private get isCrowded(): boolean {
    const { purchases, changes } = this.engine.waiting;
    const [at, { successes }] = [performance.now(), this.engine];
    const isSelling = successes - this.sample.successes >= CROWD;
    if (at - this.sample.at > SAMPLE_EVERY_MS) this.sample = { at, successes, wasSelling: isSelling };
    // Calls that wait for a locked row use no processor.
    return purchases + changes >= CROWD && (isSelling || this.sample.wasSelling);
  }

  private async rest(startedAt: number): Promise<void> {
    // By the next turn the callers have dealt with the result, which is a part of its cost.
    await nextTurn();
    if (this.isCrowded) await sleep(Math.min(LONGEST_REST_MS, (performance.now() - startedAt) * REST_PER_MS_OF_WORK));
    this.turns.leave();
  }
}
