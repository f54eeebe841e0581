import { once } from "node:events";
import type { Entry, Queue } from "../../features/queues/types.js";
import { StockgateError } from "../../ledger/errors.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { Crowd } from "./crowd.js";
import { drive, type Load } from "./drive.js";
import { behaviourOf, type RehearsalPlan } from "./plan.js";
import type { Stage } from "./stage.js";

/** One in so many is followed by somebody who tries to buy without joining. */
const JUMPER_EVERY = 100;
/** Longer than any rehearsal, so that a refusal on one's turn is never the buyer's fault. */
const GRANT_MS = 3_600_000;

export type QueueFigures = {
  joined: number;
  walkedAway: number;
  turns: number;
  /** Those who still waited when the stock was gone. */
  leftWithout: number;
  /** Those who could not join, or lost their entry. */
  failed: number;
  /** Those who polled on time throughout, and how many of them somebody later was served before. */
  present: number;
  overtaken: number;
  /** Those who tried to buy without a turn, and how many of them could. */
  jumpers: number;
  jumped: number;
};

/** A crowd that joins a queue, polls as the buyer's page does, and buys on its turn. */
export class WaitingRoom {
  private readonly counts = { walkedAway: 0, turns: 0, leftWithout: 0, failed: 0, jumpers: 0, jumped: 0 };
  private readonly waits: Wait[] = [];
  private readonly purchases: Promise<unknown>[] = [];
  /** Each ends one buyer's sleep. As many listeners on a signal would take quadratic time. */
  private readonly sleepers = new Set<() => void>();
  private ending: "sold_out" | "stopped" | null = null;

  private constructor(
    private readonly stage: Stage,
    private readonly crowd: Crowd,
    private readonly plan: RehearsalPlan,
    private readonly queue: Queue,
  ) {}

  /** The queue has the item's name, by which the console finds it. */
  static async open(stage: Stage, crowd: Crowd, plan: RehearsalPlan): Promise<WaitingRoom> {
    const { maxActive, absentAfterMs } = plan.queue ?? {};
    const settings = { name: crowd.sku, skus: [crowd.sku], grantMs: GRANT_MS, maxActive, absentAfterMs };
    const created = await stage.queues.create({ ...settings, grants: "turn" });
    if (created.ok) return new WaitingRoom(stage, crowd, plan, created.queue);
    throw new StockgateError("unavailable", `The queue could not be made (${created.code}). ${created.message}`);
  }

  /** Buyers who have nothing more to wait for. */
  get finished(): number {
    return this.crowd.served + this.counts.walkedAway + this.counts.leftWithout + this.counts.failed;
  }

  get figures(): QueueFigures {
    const present = this.waits.filter(({ wasPresent }) => wasPresent).length;
    return { joined: this.waits.length, ...this.counts, present, overtaken: countOvertaken(this.waits) };
  }

  /** Ends when every buyer has finished, or when the load's time is up or its signal fires. */
  async run(load: Load & { signal: AbortSignal }): Promise<void> {
    const [timeUp, waiting] = [new AbortController(), [] as Promise<void>[]];
    const timer = setTimeout(() => timeUp.abort(), load.untilMs - performance.now());
    const stopped = Promise.race([load.signal, timeUp.signal].map((signal) => signal.aborted || once(signal, "abort")));
    void stopped.then(() => this.end("stopped"));
    const stopServing = this.stage.serveQueue?.(this.queue.name);
    await drive(load, async (index, dueAtMs) => {
      const joined = await this.join(index, dueAtMs);
      if (joined) waiting.push(this.wait(index, joined.entry, joined.wait));
      if (index % JUMPER_EVERY === 0) await this.jump(index);
    });
    // A poll that hangs can be left behind, but the books need the end of every purchase.
    await Promise.race([Promise.all(waiting), stopped]);
    clearTimeout(timer);
    await Promise.all([...this.purchases, stopServing?.()]);
  }

  private async join(userId: number, dueAtMs: number): Promise<{ entry: Entry; wait: Wait } | null> {
    const joinSentAt = performance.now();
    const result = await this.crowd.calls.ask("join", dueAtMs, () =>
      this.stage.queues.join(this.queue.name, { userId }),
    );
    if (!result.ok) {
      this.counts.failed += 1;
      return null;
    }
    const { walksAway } = behaviourOf(this.plan, userId);
    const never = Number.POSITIVE_INFINITY;
    const times = { joinSentAt, joinAnsweredAt: performance.now(), waitingAt: joinSentAt };
    const wait = { ...times, grantedUntil: never, turnSeenAt: never, wasPresent: !walksAway };
    this.waits.push(wait);
    if (walksAway) this.counts.walkedAway += 1;
    return walksAway ? null : { entry: result.entry, wait };
  }

  private async wait(userId: number, joined: Entry, wait: Wait): Promise<void> {
    // A poll is good for this long beyond the next one's time. One that took longer may not have been noted.
    const graceMs = Math.min(this.queue.absentAfterMs / 3, DEFAULT_WAIT_MS);
    let entry: Entry | null = joined;
    while (entry?.state === "waiting") {
      if (entry.reason === "sold_out") this.end("sold_out");
      await this.sleep(entry.pollAfterMs);
      if (this.ending) break;
      const sentAt = performance.now();
      const polled = await this.crowd.calls.ask("poll", sentAt, async () => {
        return { ok: true, entry: await this.stage.queues.entry(this.queue.name, userId) } as const;
      });
      if (!polled.ok || performance.now() - wait.waitingAt > entry.pollAfterMs + graceMs) wait.wasPresent = false;
      if (polled.ok) [entry, wait.waitingAt] = [polled.entry, sentAt];
    }
    if (entry?.state === "granted") {
      [wait.grantedUntil, wait.turnSeenAt] = [Date.parse(entry.grantedUntil as string), performance.now()];
      if (this.ending !== "stopped") await this.buy(userId);
    } else if (entry?.state !== "waiting") {
      wait.wasPresent = false;
      this.counts.failed += 1;
    } else if (this.ending === "sold_out") this.counts.leftWithout += 1;
  }

  private buy(userId: number): Promise<unknown> {
    this.counts.turns += 1;
    const purchase = this.crowd
      .visit(userId, behaviourOf(this.plan, userId), performance.now())
      // Or the unit would wait for them until their turn ran out.
      .then(async (hasWon) => hasWon || (await this.stage.queues.leave(this.queue.name, userId).catch(() => null)));
    this.purchases.push(purchase);
    return purchase;
  }

  private async jump(index: number): Promise<void> {
    const result = await this.stage.reserve(this.crowd.orderOf(`jumper-${index}`)).catch(() => null);
    this.counts.jumpers += 1;
    if (!result?.ok) return;
    this.counts.jumped += 1;
    await this.stage.release(result.reservation.id).catch(() => null);
  }

  private sleep(ms: number): Promise<void> | null {
    if (this.ending) return null;
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, ms);
      this.sleepers.add(wake);
    });
  }

  private end(ending: "sold_out" | "stopped"): void {
    this.ending ??= ending;
    for (const wake of this.sleepers) wake();
  }
}

/** What one buyer saw of the queue. All times but `grantedUntil` are on the `performance` clock. */
export type Wait = {
  joinSentAt: number;
  joinAnsweredAt: number;
  /** When they last asked and were told to wait. */
  waitingAt: number;
  /** Every turn is as long, so this is in the order of granting. Infinity without a turn, as is the next. */
  grantedUntil: number;
  turnSeenAt: number;
  /** They polled on time throughout, so the queue had no right to pass them over. */
  wasPresent: boolean;
};

/** How many who were present saw their turn go first to somebody who joined only after they had their place. */
export function countOvertaken(waits: readonly Wait[]): number {
  const later = waits.toSorted((a, b) => a.joinSentAt - b.joinSentAt);
  const present = waits.filter(({ wasPresent }) => wasPresent).sort((a, b) => b.joinAnsweredAt - a.joinAnsweredAt);
  let [overtaken, firstGrantedUntil, firstSeenAt] = [0, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (const { joinAnsweredAt, waitingAt, grantedUntil } of present) {
    while ((later.at(-1)?.joinSentAt ?? 0) > joinAnsweredAt) {
      const behind = later.pop() as Wait;
      firstGrantedUntil = Math.min(firstGrantedUntil, behind.grantedUntil);
      firstSeenAt = Math.min(firstSeenAt, behind.turnSeenAt);
    }
    if (Number.isFinite(grantedUntil) ? firstGrantedUntil < grantedUntil : firstSeenAt < waitingAt) overtaken += 1;
  }
  return overtaken;
}
