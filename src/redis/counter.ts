import type { RedisLink } from "./link.js";

/** A counter lapses this long after its last repair, so that no key outlives a sale. */
const COUNTER_LIFE_MS = 600_000;

/**
 * An estimate of each item's available units, less those on their way to a round. It decides only which way a
 * buyer goes. Corrections are not awaited: they share a connection with `admit`, and so arrive before the next one.
 */
export class Counter {
  constructor(private readonly link: RedisLink | null) {}

  /** Whether the counter covered each request. Without Redis it covers none. */
  async admit(itemId: number, requests: number[]): Promise<boolean[]> {
    const verdicts = await this.link?.script("admit", [this.link.keys.counter(itemId)], requests);
    return requests.map((_, index) => verdicts?.[index] === "y");
  }

  add(itemId: number, units: number): void {
    if (units !== 0) void this.link?.script("addToCounter", [this.link.keys.counter(itemId)], [units]);
  }

  repair(itemId: number, units: number): void {
    if (!this.link) return;
    const key = this.link.keys.counter(itemId);
    void this.link.attempt((client) => client.set(key, Math.max(0, units), "PX", COUNTER_LIFE_MS), key);
  }
}
