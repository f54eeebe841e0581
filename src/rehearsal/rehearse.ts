import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, StockgateError } from "../domain/errors.js";
import type { Item } from "../domain/types.js";
import { Crowd, type Step } from "./crowd.js";
import { drive, type Load } from "./drive.js";
import type { Percentiles } from "./latencies.js";
import type { Stage } from "./stage.js";
import { judge, type Verdict } from "./verdict.js";
import { type LockSamples, type Moment, sampleLocks, watchCrowd } from "./watch.js";

/** The 2 s within which a lapsed hold is promised back, and a little more. */
const EXPIRY_PATIENCE_MS = 2500;
const POLL_EVERY_MS = 100;

export type Plan = {
  buyers: number;
  stock: number;
  shards: number | null;
  perUserLimit: number | null;
  concurrency: number;
  perSecond: number | null;
  payPercent: number;
  doubleClickPercent: number;
  holdMs: number;
  maxSeconds: number;
};

export type Report = {
  plan: Plan;
  /** These four are of the crowd alone, without those who came back. */
  served: number;
  elapsedMs: number;
  latencies: Record<Step, Percentiles>;
  outcomes: Crowd["outcomes"];
  timeline: Moment[];
  locks: LockSamples;
  abandoned: number;
  cameBack: number;
  item: Item;
  verdict: Verdict;
  notes: string[];
};

type Hooks = { signal: AbortSignal; onProgress(served: number): void };

/** A whole sale of a throwaway item, which is deleted afterwards, however the sale ends. */
export async function rehearse(stage: Stage, plan: Plan, hooks: Hooks): Promise<Report> {
  const { stock, shards, perUserLimit } = plan;
  const begun = await stage.rehearsals.begin({ stock, shards, perUserLimit });
  if (!begun.ok)
    throw new StockgateError("unavailable", `The rehearsal could not begin (${begun.code}). ${begun.message}`);
  const { sku } = begun.item;
  const report = await sell(stage, sku, plan, hooks).catch(async (error) => {
    throw new Error([messageOf(error), ...(await deleteItem(stage, sku))].join(" "), { cause: error });
  });
  return { ...report, notes: [...report.notes, ...(await deleteItem(stage, sku))] };
}

/** Returns what to tell the user if the item is left behind. */
async function deleteItem(stage: Stage, sku: string): Promise<string[]> {
  const ended = await stage.rehearsals.end(sku).catch(() => null);
  return ended?.ok ? [] : [`"${sku}" could not be deleted. It stays hidden until a later rehearsal deletes it.`];
}

/** True for that share of all indexes, spread evenly but not in step with `userId % N`. */
function isAmong(percent: number, index: number, irrational: number): boolean {
  return ((index * irrational) % 1) * 100 < percent;
}

async function sell(stage: Stage, sku: string, plan: Plan, { signal, onProgress }: Hooks): Promise<Report> {
  const notes: string[] = [];
  const loadOf = (visits: number): Load => {
    return { callers: plan.concurrency, visits, signal, untilMs: performance.now() + plan.maxSeconds * 1000 };
  };
  const crowd = new Crowd(stage, sku, plan.holdMs);
  const rush = new AbortController();
  const locks = sampleLocks(stage, rush.signal);
  const stopWatching = watchCrowd(crowd, () => onProgress(crowd.served));
  const startedAt = performance.now();
  const served = await drive({ ...loadOf(plan.buyers), perSecond: plan.perSecond ?? undefined }, (index, dueAtMs) => {
    const pays = isAmong(plan.payPercent, index, Math.SQRT2);
    return crowd.visit(index, { pays, doubleClicks: isAmong(plan.doubleClickPercent, index, Math.E) }, dueAtMs);
  });
  const elapsedMs = performance.now() - startedAt;
  const timeline = stopWatching();
  rush.abort();
  onProgress(served);

  // Some who were turned away come back for what the others abandoned: one more than can be served.
  const latecomers = new Crowd(stage, sku, plan.holdMs);
  let cutShort = served < plan.buyers;
  if (!cutShort) {
    const { available } = await awaitHolds(stage, sku, crowd, plan, signal, notes);
    const visits = Math.min(crowd.turnedAway, available + 1);
    const buyer = { pays: true, doubleClicks: false };
    const came = await drive(loadOf(visits), (index, dueAtMs) => latecomers.visit(plan.buyers + index, buyer, dueAtMs));
    cutShort = came < visits || signal.aborted;
  }

  const refusedAtLast = latecomers.outcomes.reserve.sold_out ?? 0;
  const refusedFalsely = crowd.mostTaken < plan.stock ? (crowd.outcomes.reserve.sold_out ?? 0) : 0;
  const item = await figuresOf(stage, sku);
  const sum = (figure: "paid" | "inDoubt" | "soldTwice"): number => crowd[figure] + latecomers[figure];
  const verdict = judge(
    item,
    await stage.items.audit(sku),
    { paid: sum("paid"), inDoubt: sum("inDoubt"), soldTwice: sum("soldTwice") },
    { cutShort, refusedFalsely, refusedAtLast, unservedAtLast: latecomers.served - latecomers.paid - refusedAtLast },
  );
  return {
    plan,
    served,
    elapsedMs,
    latencies: { reserve: crowd.latencies.reserve.take(), confirm: crowd.latencies.confirm.take() },
    outcomes: crowd.outcomes,
    timeline,
    locks: await locks,
    abandoned: crowd.abandoned.length,
    cameBack: latecomers.served,
    item,
    verdict,
    notes,
  };
}

async function figuresOf(stage: Stage, sku: string): Promise<Item> {
  const item = await stage.items.get(sku);
  if (!item) throw new StockgateError("internal", `Somebody has deleted "${sku}".`);
  return item;
}

/** Waits for the deployment's own expiry. Running it here would touch real items' holds too. */
async function awaitHolds(
  stage: Stage,
  sku: string,
  crowd: Crowd,
  plan: Plan,
  signal: AbortSignal,
  notes: string[],
): Promise<Item> {
  const giveUpAt = performance.now() + plan.holdMs + EXPIRY_PATIENCE_MS;
  let item = await figuresOf(stage, sku);
  while (item.held > 0 && performance.now() < giveUpAt && !signal.aborted) {
    await sleep(POLL_EVERY_MS);
    item = await figuresOf(stage, sku);
  }
  if (item.held === 0 || signal.aborted) return item;
  notes.push(
    `${item.held} lapsed holds did not come back, so the rehearsal released them. Does any process run the jobs?`,
  );
  const load = {
    callers: plan.concurrency,
    visits: crowd.abandoned.length,
    untilMs: performance.now() + plan.maxSeconds * 1000,
    signal,
  };
  await drive(load, (index) => stage.release(crowd.abandoned[index] ?? "").catch(() => {}));
  return figuresOf(stage, sku);
}
