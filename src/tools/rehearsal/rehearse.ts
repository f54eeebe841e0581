import { setMaxListeners } from "node:events";
import { messageOf, StockgateError } from "../../ledger/errors.js";
import type { Item } from "../../ledger/item.js";
import { Calls, MAX_SILENCE_MS } from "./calls.js";
import { Crowd } from "./crowd.js";
import { drive, type Load } from "./drive.js";
import { awaitHolds, releaseStuckHolds } from "./holds.js";
import { behaviourOf, type RehearsalPlan } from "./plan.js";
import type { Report } from "./report.js";
import { figuresOf, type Stage } from "./stage.js";
import { type Ending, faultsOfQueue, faultsOfSeats, judge, unchecked, type Verdict } from "./verdict.js";
import { WaitingRoom } from "./waiting-room.js";
import { sampleLocks, watchCrowd } from "./watch.js";

type Hooks = {
  signal: AbortSignal;
  onProgress(served: number): void;
  /** Gets the report while the item still exists. The item is deleted when this settles. */
  beforeDeleting?(report: Report): Promise<void>;
};
type Sale = { stage: Stage; plan: RehearsalPlan; signal: AbortSignal; crowd: Crowd; latecomers: Crowd };

/** A whole sale of a throwaway item, which is deleted afterwards, however the sale ends. */
export async function rehearse(stage: Stage, plan: RehearsalPlan, hooks: Hooks): Promise<Report> {
  const { stock, shards, perUserLimit, seats } = plan;
  // A gateway of an earlier version does not know `seats`.
  const begun = await stage.rehearsals.begin({ stock, shards, perUserLimit, ...(seats && { seats }) });
  if (!begun.ok)
    throw new StockgateError("unavailable", `The rehearsal could not begin (${begun.code}). ${begun.message}`);
  const { sku } = begun.item;
  let report: Report;
  try {
    report = await sell(stage, sku, plan, hooks);
    if (report.item) await hooks.beforeDeleting?.(report);
  } catch (error) {
    throw new Error([messageOf(error), ...(await deleteItem(stage, sku))].join(" "), { cause: error });
  }
  // The report must not wait for a gateway that has just failed to answer.
  const leftBehind = report.item ? await deleteItem(stage, sku) : [notDeleted(sku)];
  return { ...report, notes: [...report.notes, ...leftBehind] };
}

const notDeleted = (sku: string): string =>
  `"${sku}" could not be deleted. It stays hidden until a later rehearsal deletes it.`;

/** Returns what to tell the user if the item is left behind. */
async function deleteItem(stage: Stage, sku: string): Promise<string[]> {
  const ended = await stage.rehearsals.end(sku).catch(() => null);
  return ended?.ok ? [] : [notDeleted(sku)];
}

function loadOf({ plan, signal }: Sale, visits: number): Load & { signal: AbortSignal } {
  return { callers: plan.concurrency, visits, signal, untilMs: performance.now() + plan.maxSeconds * 1000 };
}

async function sell(stage: Stage, sku: string, plan: RehearsalPlan, hooks: Hooks): Promise<Report> {
  const [silence, rush, over] = [new AbortController(), new AbortController(), new AbortController()];
  const signal = AbortSignal.any([hooks.signal, silence.signal]);
  // Each caller listens to it while its buyer is not yet due.
  setMaxListeners(0, signal);
  const newCrowd = (): Crowd => new Crowd(stage, sku, plan, new Calls(() => silence.abort()));
  const sale: Sale = { stage, plan, signal, crowd: newCrowd(), latecomers: newCrowd() };
  const { crowd, latecomers } = sale;
  const room = plan.queue ? await WaitingRoom.open(stage, crowd, plan) : null;
  const finished = (): number => room?.finished ?? crowd.served;

  const locks = sampleLocks(stage, rush.signal);
  const released = releaseStuckHolds(stage, crowd, plan, over.signal);
  const stopWatching = watchCrowd(crowd, () => hooks.onProgress(finished()));
  const [startedAt, startMs] = [new Date().toISOString(), performance.now()];
  const load = { ...loadOf(sale, plan.buyers), perSecond: plan.perSecond ?? undefined };
  await (room?.run(load) ?? drive(load, (index, dueAtMs) => crowd.visit(index, behaviourOf(plan, index), dueAtMs)));
  const [served, queue] = [finished(), room?.figures ?? null];
  const measured = { served, elapsedMs: performance.now() - startMs, ...crowd.calls.take(), timeline: stopWatching() };
  rush.abort();
  hooks.onProgress(served);

  const { item, verdict } = await conclude(sale, served < plan.buyers, queue);
  over.abort();
  const notes: string[] = [];
  if (silence.signal.aborted) notes.push(`Every call failed for ${MAX_SILENCE_MS / 1000} s, so no more buyers came.`);
  if ((await released) > 0) {
    notes.push(
      `${await released} lapsed holds did not come back, so the rehearsal released them. Does any process run the jobs?`,
    );
  }
  return {
    ...{ startedAt, target: stage.target, plan, ...measured, queue, locks: await locks },
    ...{ abandoned: crowd.abandoned.length, cameBack: latecomers.served, item, verdict, notes },
  };
}

/** What was measured is worth a report even if the gateway has gone, so this does not throw. */
async function conclude(
  sale: Sale,
  cutShort: boolean,
  queue: Report["queue"],
): Promise<Pick<Report, "item" | "verdict">> {
  let item: Item | null = null;
  try {
    const ending: Ending = queue
      ? { cutShort, refusedFalsely: 0, refusedAtLast: 0, unservedAtLast: sale.crowd.turnedAway + queue.failed }
      : await sellTheRest(sale, cutShort);
    item = await figuresOf(sale.stage, sale.crowd.sku);
    return { item, verdict: await verdictOn(sale, item, ending, queue) };
  } catch (error) {
    return { item, verdict: unchecked(sale.crowd.paid + sale.latecomers.paid, messageOf(error)) };
  }
}

/** Some who were turned away come back for what the others abandoned: one more than can be served. */
async function sellTheRest(sale: Sale, wasCutShort: boolean): Promise<Ending> {
  const { stage, plan, signal, crowd, latecomers } = sale;
  let cutShort = wasCutShort;
  if (!cutShort) {
    const visits = Math.min(crowd.turnedAway, (await awaitHolds(stage, crowd.sku, plan, signal)) + 1);
    const buyer = { pays: true, doubleClicks: false };
    const came = await drive(loadOf(sale, visits), (index, dueAtMs) =>
      latecomers.visit(plan.buyers + index, buyer, dueAtMs),
    );
    cutShort = came < visits || signal.aborted;
  }
  const refusedAtLast = latecomers.calls.outcomes.reserve.sold_out ?? 0;
  const refusedFalsely = crowd.mostTaken < plan.stock ? (crowd.calls.outcomes.reserve.sold_out ?? 0) : 0;
  return {
    cutShort,
    refusedFalsely,
    refusedAtLast,
    unservedAtLast: latecomers.served - latecomers.paid - refusedAtLast,
  };
}

async function verdictOn(sale: Sale, item: Item, ending: Ending, queue: Report["queue"]): Promise<Verdict> {
  const { stage, plan, crowd, latecomers } = sale;
  const sum = (figure: "paid" | "inDoubt" | "soldTwice"): number => crowd[figure] + latecomers[figure];
  const audits = [await stage.items.audit(item.sku), ...(queue ? [await stage.queues.audit(item.sku)] : [])];
  const faults = [
    ...audits.flatMap(({ problems }) => problems.map(({ message }) => message)),
    ...(plan.seats ? faultsOfSeats([...crowd.seats, ...latecomers.seats], sum("paid")) : []),
    ...(queue ? faultsOfQueue(queue, crowd.calls.outcomes.reserve) : []),
  ];
  return judge(item, faults, { paid: sum("paid"), inDoubt: sum("inDoubt"), soldTwice: sum("soldTwice") }, ending);
}
