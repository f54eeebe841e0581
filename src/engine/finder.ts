import { StockgateError } from "../ledger/errors.js";
import { Batcher } from "./batcher.js";
import type { Clock } from "./ports.js";

type Lookup<Found> = { weight: 1; key: string; resolve(found: Found | null): void; reject(error: unknown): void };

/** Finds rows by key, with one statement for all who ask at once. It is sent after they asked, so it is never stale. */
export class Finder<Found> {
  private readonly queue: Batcher<Lookup<Found>>;
  /** The lookups that have not been sent yet, which all who ask for the same key share. */
  private readonly unsent = new Map<string, Promise<Found | null>>();

  constructor(
    clock: Clock,
    private readonly findAll: (keys: string[]) => Promise<Found[]>,
    private readonly keyOf: (found: Found) => string,
    private readonly maxWaiting: number,
  ) {
    const fail = (lookups: Lookup<Found>[], error: unknown): void => {
      // Those behind would each wait out the same failure in turn.
      for (const { reject } of [...lookups, ...this.queue.takeAll()]) reject(error);
      this.unsent.clear();
    };
    this.queue = new Batcher(clock, (lookups) => this.serve(lookups), fail);
  }

  find(key: string): Promise<Found | null> {
    let found = this.unsent.get(key);
    if (found) return found;
    if (this.unsent.size >= this.maxWaiting) {
      return Promise.reject(new StockgateError("busy", "Too many calls are waiting. Try again."));
    }
    found = new Promise((resolve, reject) => this.queue.push({ weight: 1, key, resolve, reject }));
    this.unsent.set(key, found);
    return found;
  }

  private async serve(lookups: Lookup<Found>[]): Promise<void> {
    for (const { key } of lookups) this.unsent.delete(key);
    const found = await this.findAll(lookups.map(({ key }) => key));
    const byKey = new Map(found.map((each) => [this.keyOf(each), each]));
    for (const { key, resolve } of lookups) resolve(byKey.get(key) ?? null);
  }
}
