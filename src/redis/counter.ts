import type { RedisLink } from "./link.js";
import type { ScriptName } from "./scripts.js";

/** A counter lapses this long after its last repair, so that no key outlives a sale. */
const COUNTER_LIFE_MS = 600_000;

/**
 * An estimate of each item's available units, less those on their way to a round. It decides only which way a
 * buyer goes. Corrections are not awaited: they share a connection with `admit`, and so arrive before the next one.
 */
export class Counter {
  constructor(private readonly link: RedisLink | null) {}

  /** Whether the counter covered each of each item's requests. Without Redis it covers none. */
  async admit(wanted: readonly [itemId: number, requests: number[]][]): Promise<boolean[][]> {
    const verdicts = await this.run("admit", wanted);
    return wanted.map(([, requests], item) => requests.map((_, index) => verdicts[item]?.[index] === "y"));
  }

  add(unitsByItem: ReadonlyMap<number, number>): void {
    const changes = [...unitsByItem].filter(([, units]) => units !== 0);
    void this.run(
      "addToCounter",
      changes.map(([itemId, units]) => [itemId, [units]]),
    );
  }

  repair(unitsByItem: ReadonlyMap<number, number>): void {
    void this.run(
      "setCounter",
      Array.from(unitsByItem, ([itemId, units]) => [itemId, [Math.max(0, units), COUNTER_LIFE_MS]]),
    );
  }

  private async run(
    name: ScriptName,
    argsByItem: readonly [number, number[]][],
  ): Promise<(string | null | undefined)[]> {
    const { link } = this;
    if (!link) return [];
    return link.scriptForEach(
      name,
      argsByItem.map(([itemId, args]) => ({ keys: [link.keys.counter(itemId)], args })),
    );
  }
}
