import { type Health, healthOf, type NextStage, nextStageOf } from "./health.js";
import { DURATION_BOUNDS_MS } from "./histogram.js";
import { type Levels, type Meter, OTHER } from "./meter.js";
import type { Subject, Tally } from "./tally.js";

export type SubjectStats = Subject & {
  /** The calls of the last five minutes, which `health` is about. */
  recentCalls: number;
  health: Health;
  /** For a lock in `observe` or `probe`, by all its attempts in that mode since `startedAt`. */
  nextStage: NextStage | null;
};

/** What one gateway has done since `startedAt`. Other processes keep their own. */
export type Stats = Levels & {
  startedAt: string;
  at: string;
  outcomes: { kind: Subject["kind"]; call: string; code: string; count: number }[];
  /** How many calls of `reserve` took up to each bound and more than the one before. The last count has no bound. */
  reserveLatency: { boundsMs: number[]; counts: number[] };
  subjects: SubjectStats[];
  /** A few of the items that were asked for in the last minute. */
  activeSkus: string[];
};

/** Many locks under one name say nothing about any of them. */
export function nextStageFor({ subject, totals }: Tally): NextStage | null {
  return subject.name === OTHER ? null : nextStageOf(subject.mode, totals);
}

export function outcomesOf({ subject: { kind }, outcomes }: Tally): Stats["outcomes"] {
  return [...outcomes].flatMap(([call, byCode]) =>
    Array.from(byCode, ([code, { count }]) => ({ kind, call, code, count })),
  );
}

type Traffic = Pick<Stats, "outcomes" | "reserveLatency">;

/** The calls on one item, or on items that draw on it, in the `watchedMs` since it was first asked for. */
export type ItemStats = Traffic & { sku: string; watchedMs: number };

function trafficOf(tallies: readonly Tally[]): Traffic {
  const outcomes = new Map<string, Stats["outcomes"][number]>();
  for (const outcome of tallies.flatMap(outcomesOf)) {
    const key = `${outcome.call} ${outcome.code}`;
    outcomes.set(key, { ...outcome, count: outcome.count + (outcomes.get(key)?.count ?? 0) });
  }
  const counts = Array.from({ length: DURATION_BOUNDS_MS.length + 1 }, (_, index) =>
    tallies.reduce((sum, { reserveMs }) => sum + (reserveMs.counts[index] ?? 0), 0),
  );
  return { outcomes: [...outcomes.values()], reserveLatency: { boundsMs: [...DURATION_BOUNDS_MS], counts } };
}

export function watchItem(meter: Meter, sku: string): ItemStats {
  const { tally, since } = meter.items.watch(sku);
  return { sku, watchedMs: performance.now() - since, ...trafficOf([tally]) };
}

export function statsOf(meter: Meter): Stats {
  const { tallies } = meter;
  return {
    startedAt: meter.startedAt,
    at: new Date().toISOString(),
    ...meter.levels(),
    ...trafficOf(tallies),
    subjects: tallies.map((tally) => {
      const recent = tally.recentTotals;
      return { ...tally.subject, recentCalls: recent.calls, health: healthOf(recent), nextStage: nextStageFor(tally) };
    }),
    activeSkus: [...meter.activeSkus.keys()].sort(),
  };
}
