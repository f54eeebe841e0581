import { validate as isUuid } from "uuid";
import { type Answer, type Change, type Command, changeOf, type Result, rulesOf } from "../domain/command.js";
import type { Traffic } from "../domain/command-rules.js";
import { StockgateError } from "../domain/errors.js";
import { toStockgateError } from "../domain/failure.js";
import type { Fence } from "../domain/fence.js";
import type { StoredReservation } from "../domain/records.js";
import { unknownReservation } from "../domain/refusals.js";
import { skusOf } from "../domain/routing.js";
import { admit } from "./admission.js";
import { Batcher } from "./batcher.js";
import { Call, failUndecided, type Settle, unanswered } from "./call.js";
import { Catalog } from "./catalog.js";
import { Deadlines } from "./deadlines.js";
import { Finder } from "./finder.js";
import { Gates } from "./gates.js";
import { Owners, type Ownership } from "./owners/owners.js";
import type { RunForwarded } from "./owners/server.js";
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
  private readonly reservations: Finder<StoredReservation>;

  constructor(
    readonly ports: Ports,
    readonly maxWaiting: number,
  ) {
    const { clock, store, redis } = ports;
    this.catalog = new Catalog(store);
    this.deadlines = new Deadlines(clock);
    this.gates = new Gates(ports);
    const runHere = (call: Call): void => this.lanes[rulesOf(call.command).traffic].intake.push(call);
    const owners = redis && new Owners(ports, redis.messages, this.gates, { runHere, runForwarded: this.runForwarded });
    this.services = { ...ports, catalog: this.catalog, counter: new StockCounter(redis?.counter ?? null), owners };
    this.lanes = {
      purchases: this.openLanes(true),
      changes: this.openLanes(false),
      expiries: this.openLanes(false),
      entries: this.openLanes(false),
      grants: this.openLanes(false),
    };
    const findAll = async (ids: string[]): Promise<StoredReservation[]> => {
      const { found } = await store.read([], [{ index: "reservations", keys: ids.map((id) => ({ id })) }]);
      return found[0]?.rows as StoredReservation[];
    };
    this.reservations = new Finder(clock, findAll, ({ id }) => id, maxWaiting);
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

  /** A refusal is an answer too. It rejects only with `StockgateError`. */
  submit<C extends Command>(command: C, waitMs: number): Promise<Result<C>> {
    return new Promise<Answer>((resolve, reject) => {
      this.enter(command, waitMs, null, (outcome, call) => {
        this.leave(call);
        this.ports.observer.onAnswer(call, outcome, this.ports.clock.now() - call.startedAt);
        if (outcome instanceof StockgateError) return reject(outcome);
        if (outcome.ok) this.successes += 1;
        resolve(outcome);
      });
    }) as Promise<Result<C>>;
  }

  /** A read without locks tells which rows to lock. The round notices if the reservation has been amended since. */
  async change<C extends Change>(id: string, change: C, waitMs: number): Promise<Result<C>> {
    const found = await this.findReservation(id).catch(toStockgateError);
    if (found && !(found instanceof StockgateError)) {
      return this.submit(changeOf(found, change), waitMs) as Promise<Result<C>>;
    }
    const outcome = found ?? unknownReservation();
    this.services.observer.onAnswer({ command: change, claims: [] }, outcome, 0);
    if (outcome instanceof StockgateError) throw outcome;
    return outcome as Result<C>;
  }

  private async findReservation(id: string): Promise<StoredReservation | null> {
    return isUuid(id) ? this.reservations.find(id.toLowerCase()) : null;
  }

  /** After the last of its own calls has been answered. It hands over the items that it owns. */
  async close(): Promise<void> {
    await this.services.owners?.close();
  }

  private readonly runForwarded: RunForwarded = ({ command, waitMs, fence, isCounted, inAnyOrder }, settle) => {
    const call = this.enter(command, waitMs, fence, (outcome, answered) => {
      this.leave(answered);
      settle(outcome);
    });
    call.markCounted(isCounted, inAnyOrder);
  };

  private enter(command: Command, waitMs: number, fence: Fence | null, settle: Settle): Call {
    const lanes = this.lanes[rulesOf(command).traffic];
    if (lanes.waiting >= this.maxWaiting) lanes.scheduler.makeRoomFor(skusOf(command));
    const call = new Call(command, waitMs, this.deadlines, settle, fence);
    lanes.waiting += 1;
    if (lanes.waiting > this.maxWaiting) call.answer(lanes.scheduler.refusalWhenFull());
    else lanes.intake.push(call);
    return call;
  }

  private leave(call: Call): void {
    this.lanes[rulesOf(call.command).traffic].waiting -= 1;
    this.services.counter.giveBack(call);
    this.services.owners?.sender.forget(call);
  }

  private openLanes(arePurchases: boolean): Lanes {
    const takeIn = async (batch: Call[]): Promise<void> => {
      const calls = unanswered(batch);
      const skus = new Set<string>();
      for (const { command } of calls) for (const sku of skusOf(command)) skus.add(sku);
      const items = await this.catalog.settingsOf(skus);
      const routed = calls.filter((call) => call.route(items));
      if (arePurchases) await admit(this.services, routed, scheduler);
      else scheduler.push(this.services.owners?.sender.forward(routed, true) ?? routed);
    };
    const intake = new Batcher(this.services.clock, takeIn, failUndecided);
    const scheduler: Scheduler = new Scheduler(this.services, arePurchases, intake);
    return { intake, scheduler, waiting: 0 };
  }
}
