import type { Answer, Command, Result, Routed, Traffic } from "../ledger/command.js";
import { rulesIn } from "../ledger/command.js";
import { StockgateError } from "../ledger/errors.js";
import type { Fence } from "../ledger/fence.js";
import type { UnknownItem } from "../ledger/refusals.js";
import type { ItemRef, Items } from "../ledger/routing.js";
import { collectRefs, route } from "../ledger/routing.js";
import type { Rulebook } from "../ledger/rulebook.js";
import { admit } from "./admission.js";
import { Batcher } from "./batcher.js";
import { Call, failUndecided, type Settle, unanswered } from "./call.js";
import { Catalog } from "./catalog.js";
import { Deadlines } from "./deadlines.js";
import { Gates } from "./gates.js";
import { Owners, type Ownership } from "./owners/owners.js";
import type { RunForwarded } from "./owners/receiver.js";
import type { Ports } from "./ports.js";
import { Scheduler } from "./scheduler.js";
import type { Services } from "./services.js";
import { StockCounter } from "./stock-counter.js";

/** The intake and lanes of one kind of traffic, and how many of its calls have no answer yet. */
type Lanes = { intake: Batcher<Call>; scheduler: Scheduler; waiting: number };

/** The way that every change of stock takes: routing, admission (for purchases), a lane, and then a round. */
export class Engine {
  /** How many of its own calls have succeeded. */
  successes = 0;
  readonly catalog: Catalog;
  /** The user's own locks have gates too. */
  readonly gates: Gates;
  private readonly services: Services;
  private readonly deadlines: Deadlines;
  private readonly lanes: Record<Traffic, Lanes>;

  constructor(
    readonly ports: Ports,
    readonly rulebook: Rulebook,
    readonly maxWaiting: number,
  ) {
    const { clock, store, plans, redis } = ports;
    this.catalog = new Catalog(store, plans);
    this.deadlines = new Deadlines(clock);
    this.gates = new Gates(ports);
    const runHere = (call: Call): void => this.lanes[call.rules.traffic].intake.push(call);
    const owners = redis && new Owners(ports, redis.messages, this.gates, { runHere, runForwarded: this.runForwarded });
    this.services = {
      ...ports,
      rulebook,
      catalog: this.catalog,
      counter: new StockCounter(redis?.counter ?? null),
      owners,
      recent: { holdMs: 0, until: 0 },
    };
    const changes = this.openLanes(false);
    this.lanes = {
      purchases: this.openLanes(true, changes.scheduler),
      changes,
      expiries: this.openLanes(false),
      entries: this.openLanes(false),
      grants: this.openLanes(false),
    };
  }

  /** Calls that have no answer yet. Those on queues count as changes. */
  get waiting(): Record<"purchases" | "changes" | "expiries", number> {
    const { purchases, changes, expiries, entries, grants } = this.lanes;
    return {
      purchases: purchases.waiting,
      changes: changes.waiting + entries.waiting + grants.waiting,
      expiries: expiries.waiting,
    };
  }

  get ownership(): Ownership {
    return this.services.owners?.ownership ?? { ownedSkus: [], forwardedCalls: 0 };
  }

  /** A refusal is an answer too. It rejects only with `StockgateError`. `onSuccess` is told how the call was routed. */
  submit<C extends Command>(
    command: C,
    waitMs: number,
    onSuccess?: (answer: Result<C>, routed: Routed) => void,
  ): Promise<Result<C>> {
    return new Promise<Answer>((resolve, reject) => {
      const entered = this.enter(command, waitMs, null, (outcome, call) => {
        this.leave(call);
        const elapsedMs = this.ports.clock.now() - call.startedAt;
        this.ports.observer.onAnswer(call, outcome, elapsedMs);
        call.follower?.onAnswer(call, elapsedMs);
        if (outcome instanceof StockgateError) return reject(outcome);
        if (outcome.ok) {
          this.successes += 1;
          onSuccess?.(outcome as Result<C>, call);
        }
        resolve(outcome);
      });
      entered.follower = this.ports.tracer?.followerOf(entered.rules);
    }) as Promise<Result<C>>;
  }

  /** The command with its claims on these items, for whoever decides it outside a lane. */
  route(command: Command, items: Items): Routed | UnknownItem {
    const claims = route(command, items);
    return Array.isArray(claims) ? { command, rules: rulesIn(this.rulebook, command), claims } : claims;
  }

  /** After the last of its own calls has been answered. It hands over the items that it owns. */
  async close(): Promise<void> {
    await this.services.owners?.close();
  }

  private readonly runForwarded: RunForwarded = ({ command, waitMs, fence, isCounted, inAnyOrder }, settle) => {
    const call = this.enter(command, waitMs, fence, (outcome, answered) => {
      this.leave(answered);
      settle(outcome, answered.turns);
    });
    call.markCounted(isCounted, inAnyOrder);
  };

  private enter(command: Command, waitMs: number, fence: Fence | null, settle: Settle): Call {
    const rules = rulesIn(this.rulebook, command);
    const lanes = this.lanes[rules.traffic];
    if (lanes.waiting >= this.maxWaiting) lanes.scheduler.makeRoomFor(collectRefs(command));
    const call = new Call(command, rules, waitMs, this.deadlines, settle, fence);
    lanes.waiting += 1;
    if (lanes.waiting > this.maxWaiting) call.answer(lanes.scheduler.refusalWhenFull());
    else lanes.intake.push(call);
    return call;
  }

  private leave(call: Call): void {
    this.lanes[call.rules.traffic].waiting -= 1;
    this.services.counter.giveBack(call);
    this.services.owners?.sender.forget(call);
  }

  private openLanes(arePurchases: boolean, changes?: Scheduler): Lanes {
    const takeIn = async (batch: Call[]): Promise<void> => {
      const calls = unanswered(batch);
      const refs = new Set<ItemRef>();
      for (const { command } of calls) collectRefs(command, refs);
      const items = await this.catalog.settingsOf(refs);
      const routed = calls.filter((call) => call.route(items));
      if (arePurchases) await admit(this.services, routed, scheduler);
      else scheduler.push(this.services.owners?.sender.forward(routed, true) ?? routed);
    };
    const intake = new Batcher(this.services.clock, takeIn, failUndecided);
    const scheduler: Scheduler = new Scheduler(this.services, arePurchases, intake, changes);
    return { intake, scheduler, waiting: 0 };
  }
}
