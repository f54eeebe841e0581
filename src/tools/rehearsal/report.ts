import type { Item } from "../../ledger/item.js";
import type { ByStep } from "./calls.js";
import type { Percentiles } from "./latencies.js";
import type { RehearsalPlan } from "./plan.js";
import type { Verdict } from "./verdict.js";
import type { QueueFigures } from "./waiting-room.js";
import type { LockSamples, Moment } from "./watch.js";

export type Report = {
  startedAt: string;
  target: string;
  plan: RehearsalPlan;
  /** These four are of the crowd alone, without those who came back. */
  served: number;
  elapsedMs: number;
  latencies: ByStep<Percentiles>;
  outcomes: ByStep<Record<string, number>>;
  timeline: Moment[];
  queue: QueueFigures | null;
  locks: LockSamples;
  abandoned: number;
  cameBack: number;
  /** Null if the gateway no longer answered. */
  item: Item | null;
  verdict: Verdict;
  notes: string[];
};
