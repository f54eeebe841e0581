import { sourceOf } from "./choices.js";
import { OPERATIONS } from "./operations.js";
import { UNSURE } from "./shop.js";
import { describeStep } from "./steps.js";

const CAUSED_TYPES = new Set(Object.values(OPERATIONS).flatMap(({ events = [] }) => events));

const hasChanged = ({ outcome, reply }) => outcome === "ok" && reply.replayed === false;
const requestOf = ({ call, args }) => JSON.stringify([call, args]);
const typesOf = ({ call }) => OPERATIONS[call]?.events ?? [];
const subjectOfEvent = ({ reservationId, sku, data }) => reservationId ?? sku ?? data.queue;

/** Undefined for a `reserve` that was not answered. */
function subjectOfStep({ id, reply, args: [first, second] }) {
  const named = second?.sku ?? first.sku ?? first.from ?? first.name;
  return id ?? reply?.reservation?.id ?? named ?? (typeof first === "string" ? first : undefined);
}

/** Holds what the calls were answered against what the feed says was done. */
export function checkCalls(shop) {
  // Events go first to the calls that can account for the fewest.
  const breadthOf = (step) => (typesOf(step).length > 0 && subjectOfStep(step) ? typesOf(step).length : 99);
  const steps = shop.waves.flat().sort((a, b) => breadthOf(a) - breadthOf(b));
  checkChangesHaveEvents(shop, steps);
  checkEventsHaveCauses(shop, steps);
  checkKeysWinOnce(shop);
}

function checkChangesHaveEvents(shop, steps) {
  const unclaimed = new Set(shop.history.events);
  for (const step of steps.filter((step) => typesOf(step).length > 0 && hasChanged(step))) {
    if (OPERATIONS[step.call].mayMakeNoEvent) continue;
    const isIts = (event) => typesOf(step).includes(event.type) && subjectOfEvent(event) === subjectOfStep(step);
    if (!unclaimed.delete([...unclaimed].find(isIts))) shop.report(`${step.call} has its event`, describeStep(step));
  }
}

function checkEventsHaveCauses(shop, steps) {
  // A call whose commit was not answered in time is played again, and then finds its own work done.
  const won = new Set(steps.filter(hasChanged).map(requestOf));
  const mayHaveChanged = (step) =>
    hasChanged(step) || UNSURE.includes(step.outcome) || (step.outcome === "ok" && !won.has(requestOf(step)));
  const unused = new Set(steps.filter((step) => typesOf(step).length > 0 && mayHaveChanged(step)));

  for (const [at, event] of shop.history.events.entries()) {
    if (!CAUSED_TYPES.has(event.type) || needsNoCall(shop.history, at, steps)) continue;
    const subject = subjectOfEvent(event);
    const cause = [...unused].find(
      (step) => typesOf(step).includes(event.type) && (subjectOfStep(step) ?? subject) === subject,
    );
    if (unused.delete(cause)) continue;
    shop.report(
      `${event.type} was asked for`,
      `No call accounts for event ${event.id}, of ${shop.labelOf(subject) ?? subject}.`,
    );
  }
}

/** Whether it is the work of a queue, a cancellation, a shortfall or an allocation, or goes with the event before it. */
function needsNoCall({ events, carts }, at, steps) {
  const { type, reservationId, data } = events[at];
  const cart = carts.get(reservationId);
  const wasCalled = (call, first) => steps.some((step) => step.call === call && step.args[0] === first);
  if (data.cancelled) return [data.cancelled, sourceOf(data.cancelled)].some((sku) => wasCalled("items.cancel", sku));
  if (data.movedFrom || data.allocation) return true;
  if (type === "item.adjusted") return !data.set && data.short !== undefined;
  if (type === "item.updated") return events[at + 1]?.type === "item.reopened" && data.changes.paused === true;
  if (type === "reservation.held") return Boolean(cart.grantedBy);
  if (type === "reservation.released")
    return Boolean(cart.releasedFrom) && wasCalled("queues.leave", cart.releasedFrom);
  // A write-off can lower a shortfall between a refund's two events.
  const before = events.slice(0, at).findLast((event) => event.type !== "item.adjusted");
  const isLikeBefore = before?.type === type && before.reservationId === reservationId;
  return type === "reservation.refunded" && isLikeBefore && before.data.restock !== data.restock;
}

function checkKeysWinOnce(shop) {
  const won = new Set();
  for (const wave of shop.waves) {
    if (wave.some(({ call }) => OPERATIONS[call]?.forgetsKeys)) {
      won.clear();
      continue;
    }
    for (const step of wave.filter((step) => step.args.some((arg) => arg.idempotencyKey) && hasChanged(step))) {
      const request = requestOf(step) + step.id;
      if (won.has(request)) shop.report("a key wins once", describeStep(step));
      won.add(request);
    }
  }
}

export async function checkOrderRows(shop) {
  const rows = await shop.stage.ordersOf(shop.prefix);
  for (const step of shop.waves.flat().filter(({ via }) => via)) {
    const count = rows.filter((number) => number === step.number).length;
    const isOpen = UNSURE.includes(step.outcome) || (step.outcome === "ok" && step.reply.replayed);
    if (count > 1 || (!isOpen && count !== Number(hasChanged(step))))
      shop.report("the shop's rows commit with the stock", `${describeStep(step)} has ${count} rows.`);
  }
}
