import type { Answer, AnswerTo, Command } from "../domain/commands.js";
import { StockgateError } from "../domain/errors.js";
import { busy } from "../domain/refusals.js";
import { skusOf } from "../domain/routing.js";
import { Admission, type Purchase, routeCalls } from "./admission.js";
import { Call, failCalls, unanswered } from "./call.js";
import { Catalog } from "./catalog.js";
import type { InventoryContext } from "./context.js";
import { Lane } from "./lane.js";
import { Rounds } from "./rounds.js";
import { settleCounter } from "./settle-counter.js";

const MAX_STALE_ROUTES = 5;

/** Purchases, expiry and the rest have a track each, so that neither a crowd nor its lapsed holds can delay payments. */
type Track = { intake: Lane<Call>; rounds: Rounds; waiting: number };

/** The way that every change of stock takes: route, admit (purchases only), then rounds. */
export class WritePath {
  readonly catalog: Catalog;
  private readonly admission: Admission;
  private readonly purchases: Track;
  private readonly changes: Track;
  private readonly expiries: Track;

  constructor(
    private readonly context: InventoryContext,
    private readonly maxWaiting: number,
  ) {
    this.catalog = new Catalog(context.pools.rounds);
    this.admission = new Admission(context.counter, this.catalog, context.pools.rounds, context.observer);
    const routeAgain = (call: Call): void => this.routeAgain(call);
    this.purchases = {
      intake: new Lane((calls) => this.takeIn(calls, (routed) => this.admit(routed as Purchase[]))),
      rounds: new Rounds(context, context.gates, routeAgain),
      waiting: 0,
    };
    const ungated = (): Track => {
      const rounds = new Rounds(context, null, routeAgain);
      const intake = new Lane<Call>((calls) => this.takeIn(calls, async (routed) => rounds.push(routed)));
      return { intake, rounds, waiting: 0 };
    };
    this.changes = ungated();
    this.expiries = ungated();
  }

  /** Calls that have no answer yet. */
  get queues(): Record<"purchases" | "changes" | "expiries", number> {
    return { purchases: this.purchases.waiting, changes: this.changes.waiting, expiries: this.expiries.waiting };
  }

  submit<C extends Command>(command: C, waitMs: number): Promise<AnswerTo<C>> {
    const track = this.trackOf(command);
    const { observer } = this.context;
    return new Promise<Answer>((resolve, reject) => {
      if (track.waiting >= this.maxWaiting) track.rounds.makeRoomFor(skusOf(command));
      if (track.waiting >= this.maxWaiting) {
        const refusal = busy("Too many calls are waiting.");
        observer.onAnswer({ command, draws: [], borrowsFrom: [] }, refusal, 0);
        return resolve(refusal);
      }
      track.waiting += 1;
      const startedAt = performance.now();
      const call: Call = new Call(command, waitMs, (outcome) => {
        track.waiting -= 1;
        observer.onAnswer(call, outcome, performance.now() - startedAt);
        if (outcome instanceof StockgateError) reject(outcome);
        else resolve(outcome);
      });
      track.intake.push(call);
    }) as Promise<AnswerTo<C>>;
  }

  private trackOf(command: Command): Track {
    if (command.kind === "reserve") return this.purchases;
    return command.kind === "expire" ? this.expiries : this.changes;
  }

  private async takeIn(batch: Call[], next: (routed: Call[]) => Promise<void>): Promise<void> {
    const calls = unanswered(batch);
    const skus = calls.flatMap((call) => skusOf(call.command));
    const items = await this.catalog.settingsOf(skus).catch((error: unknown) => failCalls(calls, error));
    if (items) await next(routeCalls(calls, items));
  }

  private async admit(calls: Purchase[]): Promise<void> {
    const { covered, doubtful } = await this.admission.count(this.purchases.rounds.refuseOverload(calls));
    this.purchases.rounds.push(covered);
    const hopeful = await this.admission.screen(doubtful).catch((error: unknown) => failCalls(doubtful, error));
    if (hopeful) this.purchases.rounds.push(hopeful);
  }

  private routeAgain(call: Call): void {
    settleCounter(this.context.counter, [call]);
    for (const { item } of call.draws) this.catalog.forget(item.sku);
    call.putBack();
    // Newer versions each time are only an item that is changed often.
    const versions = call.draws.map(({ item }) => item.version).join();
    call.staleRoutes = { versions, count: versions === call.staleRoutes.versions ? call.staleRoutes.count + 1 : 1 };
    if (call.staleRoutes.count < MAX_STALE_ROUTES) this.trackOf(call.command).intake.push(call);
    else call.answer(new StockgateError("internal", "An item's shard rows do not match it. Run `stockgate audit`."));
  }
}
