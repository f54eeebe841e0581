import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../ledger/errors.js";
import { Latencies, type Percentiles } from "./latencies.js";

const TRIES = 3;
const RETRY_AFTER_MS = 200;
export const IN_DOUBT = new Set(["unavailable", "outcome_unknown", "internal"]);
/** Long enough for a restart or a failover. */
export const MAX_SILENCE_MS = 15_000;

export type Step = "reserve" | "confirm" | "join" | "poll";
type Refused = { ok: false; code: string };
/** A sale without a queue has only the first two steps. */
export type ByStep<Value> = Record<"reserve" | "confirm", Value> & Partial<Record<Step, Value>>;

/** Makes buyers' calls, and keeps their times and answers. */
export class Calls {
  readonly outcomes: ByStep<Record<string, number>> = { reserve: {}, confirm: {} };
  /** Of `reserve`, since somebody last took them. */
  readonly lately = new Latencies();
  private readonly latencies: ByStep<Latencies> = { reserve: new Latencies(), confirm: new Latencies() };
  private silentSince: number | null = null;

  /** `onSilence` is called once every call has failed for `MAX_SILENCE_MS`. */
  constructor(private readonly onSilence: () => void) {}

  /** Retries as a shop should. Every answer is counted, and the time is that until the last. */
  async ask<Result extends { ok: true; replayed?: boolean } | Refused>(
    step: Step,
    fromMs: number,
    call: () => Promise<Result>,
  ): Promise<Result | Refused> {
    let doubt: Refused | undefined;
    for (let tries = 1; ; tries++) {
      const result = await call().catch((error): Refused => ({ ok: false, code: codeOf(error) ?? "internal" }));
      // Replays are counted apart, or double clicks would read as more wins than there were units.
      const outcome = result.ok ? (result.replayed ? "replayed" : "ok") : result.code;
      this.count(step, outcome);
      if (!result.ok && IN_DOUBT.has(outcome)) doubt = result;
      const isFinal = outcome !== "busy" && !IN_DOUBT.has(outcome);
      if (isFinal || tries === TRIES) {
        this.latencies[step] ??= new Latencies();
        this.latencies[step].add(performance.now() - fromMs);
        if (step === "reserve") this.lately.add(performance.now() - fromMs);
        return isFinal ? result : (doubt ?? result);
      }
      await sleep(RETRY_AFTER_MS);
    }
  }

  /** The figures so far, which later calls do not change. */
  take(): { latencies: ByStep<Percentiles>; outcomes: Calls["outcomes"] } {
    const latencies = Object.fromEntries(Object.entries(this.latencies).map(([step, each]) => [step, each.take()]));
    return { latencies: latencies as ByStep<Percentiles>, outcomes: structuredClone(this.outcomes) };
  }

  private count(step: Step, outcome: string): void {
    this.outcomes[step] ??= {};
    this.outcomes[step][outcome] = (this.outcomes[step][outcome] ?? 0) + 1;
    this.silentSince = IN_DOUBT.has(outcome) ? (this.silentSince ?? performance.now()) : null;
    if (this.silentSince !== null && performance.now() - this.silentSince > MAX_SILENCE_MS) this.onSilence();
  }
}
