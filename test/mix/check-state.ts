import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { sourceOf } from "./choices.js";
import { LIVE_STATES } from "./history.js";
import { patiently } from "./stage.js";
import { inOneLine } from "./steps.js";

/** The jobs take a quarter of a second, so this is room for a loaded machine. */
const REST_WITHIN_MS = 20_000;
const FIGURES = ["stock", "available", "held", "sold", "shards", "perUserLimit"];

/** Waits until the jobs have done what is due, and then holds what the library says of the shop against its feed. */
export async function checkState(shop) {
  const { history, stage } = shop;
  for (const giveUpAt = Date.now() + REST_WITHIN_MS; ; await sleep(50)) {
    await stage.catchUp();
    const [eventCount, due] = [history.events.length, workDue(history)];
    if (shop.problems.length > 0) return;
    if (Date.now() > giveUpAt) return shop.report("the jobs do what is due", due ?? "Events keep coming.");
    if (due) continue;
    const problems = await compare(shop);
    await stage.catchUp();
    if (history.events.length === eventCount) return void shop.problems.push(...problems);
  }
}

function workDue(history) {
  const { carts, queues, entries } = history;
  const soon = new Date(Date.now() + 1000).toISOString();
  const hold = [...carts.values()].find(({ status, expiresAt }) => status === "held" && expiresAt < soon);
  if (hold) return `A hold of ${hold.userId} has not expired.`;
  const closed = history
    .items()
    .find(({ source, closesAt, available }) => source && closesAt && closesAt < soon && available > 0);
  if (closed) return `${closed.sku} has not given its units back.`;
  const entry = [...entries.values()].find(
    ({ queue, state }) => queues.get(queue).hasEnded && ["waiting", "absent"].includes(state),
  );
  return entry && `${entry.userId} still waits in ${entry.queue}, which has ended.`;
}

/** One that is `busy`, or that a `reopen` overtakes, may leave holds and sales. */
function hasCancelRunItsCourse({ waves }, sku) {
  const isCancel = ({ call, args }) =>
    call === "items.cancel" && [sku, sourceOf(sku)].includes(args[0]) && !args[1].dryRun;
  const wave = waves.findLast((steps) => steps.some(isCancel));
  return wave.every((step) => (isCancel(step) ? step.outcome === "ok" : step.call !== "items.reopen"));
}

async function compare(shop) {
  const { history } = shop;
  const problems = [];
  const ask = (call, ...args) => patiently(() => shop.ask(call, args));
  function expectSame(rule, subject, found, expected) {
    if (!isDeepStrictEqual(found, expected))
      problems.push({ rule, detail: `${subject} has ${inOneLine(found)}, and should have ${inOneLine(expected)}.` });
  }

  async function compareItem(item) {
    const { sku } = item;
    const found = await ask("items.get", sku);
    const figuresOf = (each) => each && Object.fromEntries(FIGURES.map((figure) => [figure, each[figure]]));
    expectSame("items.audit passes", sku, (await ask("items.audit", sku)).problems, []);
    expectSame("an item agrees with the feed", sku, figuresOf(found), figuresOf(item));
    if (found?.short > 0) expectSame("an item that is short has nothing on sale", sku, found.available, 0);
    if (item.isCancelled && hasCancelRunItsCourse(shop, sku))
      expectSame("a cancellation leaves nothing", sku, [found?.held, found?.sold, found?.sellable], [0, 0, 0]);
  }

  async function compareQueue({ name, isFinished }) {
    const [audit, found] = [await ask("queues.audit", name), await ask("queues.get", name)];
    if (isFinished && !found) return;
    expectSame("queues.audit passes", name, audit.problems, []);
    const states = [...history.entries.values()].filter(({ queue }) => queue === name).map(({ state }) => state);
    if (!found || states.includes("unknown")) return;
    const live = states.filter((state) => LIVE_STATES.includes(state));
    const granted = live.filter((state) => state === "granted").length;
    const counts = { waiting: found.counts.waiting, granted: found.counts.granted };
    expectSame("a queue agrees with the feed", name, counts, { waiting: live.length - granted, granted });
  }

  async function compareCart({ id, status, items, pools }) {
    const found = await ask("reservations.get", id);
    const isOfArchived = [...items.values(), ...pools.values()].some(({ isArchived }) => isArchived);
    const mayBePruned = isOfArchived && status !== "held";
    if (found || !mayBePruned)
      expectSame("a reservation agrees with the feed", shop.labelOf(id), found?.status, status);
  }

  await Promise.all([
    ...history.items().map(compareItem),
    ...[...history.queues.values()].map(compareQueue),
    ...[...history.carts.values()].map(compareCart),
  ]);
  return problems;
}
