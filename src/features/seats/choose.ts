import type { Bitmap } from "./bitmap.js";
import type { Plan, Strip } from "./plan.js";
import type { Wish } from "./types.js";

/** The ordinals, or the most that the wish could have had. */
export type Choice = number[] | { largest: number };

/**
 * What earlier choices have learnt, which spares later ones from looking again at what is sold. It stays true for as
 * long as no unit becomes free. `longestRuns` is by strip, and counts accessible seats too.
 */
export type Hints = { longestRuns: number[]; firstFree: number };

export const noHints = (): Hints => ({ longestRuns: [], firstFree: 0 });

type Group = { ordinals: number[]; strands: boolean; rankSum: number };

/** Chooses the best free units for a wish that names none. It changes nothing but `hints`. */
export function chooseUnits(
  plan: Plan,
  free: Pick<Bitmap, "has">,
  wish: Omit<Wish, "units">,
  hints = noHints(),
): Choice {
  const chosen = new Set<number>();
  const search = new Search(plan, free, wish, hints, chosen);
  if (plan.strips.length === 0) return search.bestLoose(wish.quantity);
  // The fewest groups come from taking the longest run each time, until the rest of the party fits in one.
  while (chosen.size < wish.quantity) {
    let group = search.bestGroup(wish.quantity - chosen.size);
    if (!group) {
      const largest = search.longestRun();
      if (wish.together) return { largest };
      if (largest === 0) return { largest: chosen.size };
      group = search.bestGroup(largest) as Group;
    }
    for (const ordinal of group.ordinals) chosen.add(ordinal);
  }
  return [...chosen];
}

class Search {
  constructor(
    private readonly plan: Plan,
    private readonly free: Pick<Bitmap, "has">,
    private readonly wish: Pick<Wish, "sections" | "accessible">,
    private readonly hints: Hints,
    private readonly chosen: ReadonlySet<number>,
  ) {}

  /** Best is a group that leaves no single seat beside it, and then the one whose ranks have the lowest sum. */
  bestGroup(size: number): Group | null {
    let best: Group | null = null;
    const { strips } = this.plan;
    for (let index = 0; index < strips.length; index++) {
      if ((this.hints.longestRuns[index] ?? size) < size) continue;
      const strip = strips[index] as Strip;
      if (best && !best.strands && strip.lowestRank * size >= best.rankSum) break;
      for (const run of this.runsOf(strip, index)) best = this.betterIn(run, size, best);
    }
    return best;
  }

  longestRun(): number {
    let longest = 0;
    for (const [index, strip] of this.plan.strips.entries()) {
      if ((this.hints.longestRuns[index] ?? Number.POSITIVE_INFINITY) <= longest) continue;
      for (const run of this.runsOf(strip, index)) longest = Math.max(longest, run.length);
    }
    return longest;
  }

  /** For units without places, which are never together or apart. */
  bestLoose(quantity: number): Choice {
    const [{ byRank }, { hints }] = [this.plan, this];
    while (hints.firstFree < byRank.length && !this.free.has(byRank[hints.firstFree] as number)) hints.firstFree += 1;
    const isOpen = (ordinal: number): boolean =>
      this.free.has(ordinal) && this.suits(ordinal) && this.isInSections(this.plan.rowOf(ordinal));
    const found: number[] = [];
    if (this.wish.accessible) {
      const first = byRank.find((ordinal) => this.plan.isAccessible(ordinal) && isOpen(ordinal));
      if (first === undefined) return { largest: 0 };
      found.push(first);
    }
    for (let at = hints.firstFree; at < byRank.length && found.length < quantity; at++) {
      const ordinal = byRank[at] as number;
      if (isOpen(ordinal) && ordinal !== found[0]) found.push(ordinal);
    }
    return found.length === quantity ? found : { largest: found.length };
  }

  private betterIn(run: number[], size: number, sofar: Group | null): Group | null {
    let [best, rankSum, lastAccessible] = [sofar, 0, this.lacksAccessible ? -1 : run.length];
    const rankAt = (at: number): number => this.plan.rankOf(run[at] as number);
    for (let end = 1; end <= run.length; end++) {
      const start = end - size;
      rankSum += rankAt(end - 1) - (start > 0 ? rankAt(start - 1) : 0);
      if (lastAccessible < end && this.plan.isAccessible(run[end - 1] as number)) lastAccessible = end - 1;
      if (start < 0 || lastAccessible < start) continue;
      const strands = start === 1 || run.length - end === 1;
      if (!best || (strands === best.strands ? rankSum < best.rankSum : !strands)) {
        best = { ordinals: run.slice(start, end), strands, rankSum };
      }
    }
    return best;
  }

  /** The stretches of seats side by side that the wish could have. */
  private runsOf(strip: Strip, index: number): number[][] {
    if (!this.isInSections(strip)) return [];
    const runs: number[][] = [];
    let [run, freeInARow, longest]: [number[] | null, number, number] = [null, 0, 0];
    for (const ordinal of strip.ordinals) {
      freeInARow = this.free.has(ordinal) ? freeInARow + 1 : 0;
      longest = Math.max(longest, freeInARow);
      if (freeInARow === 0 || !this.suits(ordinal)) run = null;
      else if (run) run.push(ordinal);
      else {
        run = [ordinal];
        runs.push(run);
      }
    }
    this.hints.longestRuns[index] = longest;
    return this.lacksAccessible ? runs.filter((each) => each.some((ordinal) => this.plan.isAccessible(ordinal))) : runs;
  }

  /** A party that asks for an accessible seat has one in the first of its groups. */
  private get lacksAccessible(): boolean {
    return this.wish.accessible && this.chosen.size === 0;
  }

  private suits(ordinal: number): boolean {
    return (this.wish.accessible || !this.plan.isAccessible(ordinal)) && !this.chosen.has(ordinal);
  }

  private isInSections({ section }: { section: string | null }): boolean {
    return this.wish.sections === null || (section !== null && this.wish.sections.includes(section));
  }
}
