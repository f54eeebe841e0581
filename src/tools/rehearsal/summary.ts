import type { Report } from "./report.js";
import { whole } from "./verdict.js";

export type Summary = {
  heading: string;
  opening: string;
  tables: { head: string[]; rows: string[][] }[];
  lines: string[];
};

const ms = (value: number): string => (value < 100 ? value.toFixed(1) : whole(value));

function queueLines(queue: NonNullable<Report["queue"]>): string[] {
  const { joined, walkedAway, turns, leftWithout, present, overtaken, jumpers, jumped } = queue;
  return [
    `Joined the queue: ${whole(joined)}. Walked away: ${whole(walkedAway)}. Had a turn: ${whole(turns)}. Still waited when it sold out: ${whole(leftWithout)}.`,
    `Order: of the ${whole(present)} who always polled on time, ${whole(overtaken)} were overtaken. Of ${whole(jumpers)} who tried to buy without a turn, ${whole(jumped)} could.`,
  ];
}

/** The report in words, for the terminal and the page alike. */
export function summarise({
  startedAt,
  target,
  queue,
  plan,
  served,
  elapsedMs,
  latencies,
  outcomes,
  locks,
  abandoned,
  cameBack,
  notes,
}: Report): Summary {
  const pace = plan.perSecond
    ? `arriving at ${whole(plan.perSecond)} a second`
    : `${whole(plan.concurrency)} at a time`;
  const rate = whole((served * 1000) / elapsedMs);
  const timed = Object.entries(latencies).filter(([, { count }]) => count > 0);
  const lockLines = locks.unreadable
    ? [`Lock waits could not be read. ${locks.unreadable}`]
    : [
        locks.samplesWithWaits === 0
          ? `Lock waits: none in ${locks.samples} samples.`
          : `Lock waits: in ${locks.samplesWithWaits} of ${locks.samples} samples, up to ${locks.mostWaiting} at once and ${whole(locks.longestWaitMs)} ms long.`,
        locks.longTransactions === 0
          ? "Transactions open over 1 s: none."
          : `Transactions open over 1 s: ${locks.longTransactions}, up to ${whole(locks.longestTransactionMs)} ms. \`stockgate locks\` shows them.`,
      ];
  return {
    heading: `Rehearsed on ${startedAt.slice(0, 10)} at ${startedAt.slice(11, 19)} UTC, against ${target}.`,
    opening: `${whole(served)} buyers for ${whole(plan.stock)} ${plan.seats ? "seats" : "units"}${queue ? " behind a queue" : ""}, ${pace}, took ${(elapsedMs / 1000).toFixed(1)} s: ${rate} a second.`,
    tables: [
      {
        head: ["call", "count", "p50 ms", "p90 ms", "p99 ms", "max ms"],
        rows: timed.map(([step, each]) => [
          step,
          whole(each.count),
          ...[each.p50Ms, each.p90Ms, each.p99Ms, each.maxMs].map(ms),
        ]),
      },
      {
        head: ["call", "outcome", "count"],
        rows: Object.entries(outcomes).flatMap(([step, codes]) =>
          Object.entries(codes).map(([code, count]) => [step, code, whole(count)]),
        ),
      },
    ],
    lines: [
      ...(plan.perSecond
        ? [`The time for ${queue ? "join" : "reserve"} counts from when the buyer was due, and so includes queueing.`]
        : []),
      ...lockLines,
      ...(queue
        ? [...queueLines(queue), `Holds abandoned, whose units went back to the queue: ${whole(abandoned)}.`]
        : [
            `Holds abandoned: ${whole(abandoned)}. Buyers who came back afterwards, and are left out of these figures: ${whole(cameBack)}.`,
          ]),
      ...notes,
    ],
  };
}
