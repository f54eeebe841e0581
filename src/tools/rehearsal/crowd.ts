import { randomUUID } from "node:crypto";
import type { ReserveInput } from "../../features/sales/inputs.js";
import { type Calls, IN_DOUBT } from "./calls.js";
import type { Behaviour, RehearsalPlan } from "./plan.js";
import type { Stage } from "./stage.js";

/** Buyers of one unit each, and what they were told. Their record is what the stock is checked against. */
export class Crowd {
  /** In the order of their holds, with the time on the `performance` clock by which each has lapsed. */
  readonly abandoned: { id: string; lapsedAt: number }[] = [];
  /** One for each buyer who paid for a seat. */
  readonly seats: string[] = [];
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
    readonly sku: string,
    private readonly plan: RehearsalPlan,
    readonly calls: Calls,
  ) {}

  /** The most units that these buyers can have taken, counting each request whose fate they never learned. */
  get mostTaken(): number {
    const unsure = [...IN_DOUBT].reduce((sum, code) => sum + (this.calls.outcomes.reserve[code] ?? 0), 0);
    return this.paid + this.abandoned.length + unsure;
  }

  orderOf(userId: number | string): ReserveInput {
    return { userId, idempotencyKey: randomUUID(), lines: [{ sku: this.sku, quantity: 1 }], holdMs: this.plan.holdMs };
  }

  /** Returns whether the buyer got a hold. */
  async visit(userId: number, { pays, doubleClicks }: Omit<Behaviour, "walksAway">, dueAtMs: number): Promise<boolean> {
    const input = this.orderOf(userId);
    const ids = new Set<string>();
    const click = async (): Promise<void> => {
      const result = await this.calls.ask("reserve", dueAtMs, () => this.stage.reserve(input));
      if (result.ok) ids.add(result.reservation.id);
    };
    await (doubleClicks ? Promise.all([click(), click()]) : click());
    if (ids.size > 1) this.soldTwice += 1;

    const [id] = ids;
    if (id === undefined) this.turnedAway += 1;
    else if (!pays || !(await this.pay(id)))
      this.abandoned.push({ id, lapsedAt: performance.now() + this.plan.holdMs });
    this.served += 1;
    return id !== undefined;
  }

  private async pay(id: string): Promise<boolean> {
    const result = await this.calls.ask("confirm", performance.now(), () => this.stage.confirm(id, { paymentId: id }));
    if (result.ok) {
      this.paid += 1;
      this.seats.push(...(result.reservation.lines[0]?.units ?? []));
    } else if (IN_DOUBT.has(result.code)) this.inDoubt += 1;
    return result.ok;
  }
}
