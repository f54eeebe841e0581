import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../domain/errors.js";
import type { ReservationResult } from "../domain/types.js";
import { Latencies } from "./latencies.js";
import type { Stage } from "./stage.js";

const TRIES = 3;
const RETRY_AFTER_MS = 200;
const IN_DOUBT = new Set(["unavailable", "outcome_unknown", "internal"]);

export type Step = "reserve" | "confirm";
export type Behaviour = { pays: boolean; doubleClicks: boolean };

/** Buyers of one unit each, and what they were told. Their record is what the books are checked against. */
export class Crowd {
  readonly latencies: Record<Step, Latencies> = { reserve: new Latencies(), confirm: new Latencies() };
  /** Of `reserve`, since somebody last took them. */
  readonly lately = new Latencies();
  readonly outcomes: Record<Step, Record<string, number>> = { reserve: {}, confirm: {} };
  readonly abandoned: string[] = [];
  served = 0;
  paid = 0;
  /** Buyers who never learned whether their payment counted. */
  inDoubt = 0;
  /** Buyers who were refused, and would have bought. */
  turnedAway = 0;
  /** Double clicks that got two different reservations. */
  soldTwice = 0;

  constructor(
    private readonly stage: Stage,
    private readonly sku: string,
    private readonly holdMs: number,
  ) {}

  /** The most units that these buyers can have taken, counting each request whose fate they never learned. */
  get mostTaken(): number {
    const unsure = [...IN_DOUBT].reduce((sum, code) => sum + (this.outcomes.reserve[code] ?? 0), 0);
    return this.paid + this.abandoned.length + unsure;
  }

  async visit(userId: number, { pays, doubleClicks }: Behaviour, dueAtMs: number): Promise<void> {
    const input = {
      userId,
      idempotencyKey: randomUUID(),
      lines: [{ sku: this.sku, quantity: 1 }],
      holdMs: this.holdMs,
    };
    const click = (): Promise<string> => this.ask("reserve", dueAtMs, () => this.stage.reserve(input), ids);
    const ids = new Set<string>();
    await (doubleClicks ? Promise.all([click(), click()]) : click());
    if (ids.size > 1) this.soldTwice += 1;

    const [id] = ids;
    if (id === undefined) this.turnedAway += 1;
    else if (pays) await this.pay(id);
    else this.abandoned.push(id);
    this.served += 1;
  }

  private async pay(id: string): Promise<void> {
    const outcome = await this.ask("confirm", performance.now(), () => this.stage.confirm(id, { paymentId: id }));
    if (outcome === "ok") this.paid += 1;
    else this.abandoned.push(id);
    if (IN_DOUBT.has(outcome)) this.inDoubt += 1;
  }

  /** Retries as a shop should. Every answer is counted, and the time is that until the last. */
  private async ask(
    step: Step,
    fromMs: number,
    call: () => Promise<ReservationResult>,
    ids?: Set<string>,
  ): Promise<string> {
    let doubt: string | undefined;
    for (let tries = 1; ; tries++) {
      const result = await call().catch((error: unknown) => ({
        ok: false as const,
        code: codeOf(error) ?? "internal",
      }));
      const outcome = result.ok ? "ok" : result.code;
      // Counted apart, or double clicks would read as more wins than there were units.
      const counted = result.ok && result.replayed ? "replayed" : outcome;
      this.outcomes[step][counted] = (this.outcomes[step][counted] ?? 0) + 1;
      if (result.ok) ids?.add(result.reservation.id);
      if (IN_DOUBT.has(outcome)) doubt = outcome;
      const isFinal = outcome !== "busy" && !IN_DOUBT.has(outcome);
      if (isFinal || tries === TRIES) {
        this.latencies[step].add(performance.now() - fromMs);
        if (step === "reserve") this.lately.add(performance.now() - fromMs);
        return isFinal ? outcome : (doubt ?? outcome);
      }
      await sleep(RETRY_AFTER_MS);
    }
  }
}
