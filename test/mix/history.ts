import { booksFrom } from "../support/books-from-events.js";
import { lapseInConservation, limitPassed, tally } from "./tallies.js";

const ENTRY_MOVES = {
  joined: { from: [undefined, "done", "lapsed", "left"], to: "waiting" },
  changed: { from: ["waiting"], to: "waiting" },
  granted: { from: ["waiting"], to: "granted" },
  passed_over: { from: ["waiting", "granted"], to: "absent" },
  // A turn is also given back when nothing can be bought in it.
  returned: { from: ["absent", "granted"], to: "waiting" },
  done: { from: ["granted"], to: "done" },
  lapsed: { from: ["waiting", "absent", "granted"], to: "lapsed" },
  left: { from: ["waiting", "absent", "granted"], to: "left" },
};
export const LIVE_STATES = ["waiting", "absent", "granted"];
const KEEPS_STATUS = /\.(amended|exchanged|transferred|extended|payment_added|paid_twice|paid_back|refunded)$/;

function unitsByItem(lines) {
  const units = new Map();
  for (const { item, quantity } of lines) units.set(item, (units.get(item) ?? 0) + quantity);
  return units;
}

/** What the feed says has happened in one shop. It reports each event that cannot follow those before it. */
export class History {
  events = [];
  eventsBeforeWave = 0;
  carts = new Map();
  queues = new Map();
  entries = new Map();
  payBacks = [];
  /** An erasure rewrites events that may not have been read, after which these users' entries cannot be followed. */
  usersBeingErased = new Set();
  /** By sku, the latest item to have it. Each has a `name` that no other has. */
  #items = new Map();
  #eventsByName = [];
  #books = null;
  /** What has left a shelf, or come back to it. */
  #gone = [];

  constructor(report) {
    this.report = report;
  }

  add(event) {
    const lapse = lapseInConservation(event, this.events.at(-1), this.carts.get(event.reservationId));
    if (lapse) this.report("units are conserved", `Event ${event.id}, ${event.type}, ${lapse}.`);
    this.events.push(event);
    this.#books = null;
    const [subject, what] = event.type.split(".");
    if (subject === "item") this.#onItem(what, event);
    if (subject === "reservation") this.#onReservation(what, event);
    if (subject === "queue") this.#onQueue(what, event);
    if (subject === "entry") this.#onEntry(what, event);
  }

  /** With its figures and settings, unless it is archived. */
  item(sku) {
    const item = this.#items.get(sku);
    return item && !item.isArchived ? { ...this.#booksOf(item), ...item } : undefined;
  }

  #booksOf({ name }) {
    this.#books ??= booksFrom(this.#eventsByName);
    return this.#books[name];
  }

  items() {
    return [...this.#items.keys()].flatMap((sku) => this.item(sku) ?? []);
  }

  openQueues() {
    return [...this.queues.values()].filter(({ hasEnded }) => !hasEnded);
  }

  queuesOver({ sku, pools }) {
    return [...this.queues.values()].filter(
      ({ isFinished, skus }) => !isFinished && [sku, ...pools].some((each) => skus.includes(each)),
    );
  }

  /** A guess, good enough to choose by. */
  sellsTo(userId, item) {
    const isOpen = (each) => each?.available > 1 && !each.isCancelled && !each.paused && !each.closesAt;
    const letsIn = ({ name, grants }) => grants === "hold" || this.entries.get(name + userId)?.state === "granted";
    return (
      !item.poolOnly &&
      [item, ...item.pools.map((sku) => this.item(sku))].every(isOpen) &&
      this.queuesOver(item).every(letsIn)
    );
  }

  /** A guess too. */
  mayBeArchived(item) {
    const isFinished = item.isCancelled || item.paused || item.available === 0;
    const isPool = this.items().some(({ pools, source }) => pools.includes(item.sku) || source?.sku === item.sku);
    return isFinished && item.held === 0 && !isPool && this.queuesOver(item).length === 0;
  }

  hasAnythingLive(userId) {
    const isLive = (each) => each.userId === userId && (each.status === "held" || LIVE_STATES.includes(each.state));
    return [...this.carts.values(), ...this.entries.values()].some(isLive);
  }

  #outOfTurn({ id, type, sku, data }, state) {
    const subject = [sku, data.userId, data.queue].filter(Boolean).join(" in ");
    this.report(`${type} follows from what came before`, `Event ${id}, for ${subject}, came when it was ${state}.`);
  }

  #onItem(what, event) {
    const { sku, data } = event;
    const earlier = this.#items.get(sku);
    const state = !earlier ? "unknown" : earlier.isArchived ? "archived" : earlier.isCancelled ? "cancelled" : "live";
    const mayBe = { created: ["unknown", "archived"], cancelled: ["live"], reopened: ["cancelled"] }[what];
    if (!(mayBe ?? ["live", "cancelled"]).includes(state)) this.#outOfTurn(event, state);

    if (what === "created") {
      const source = this.#items.get(data.allocatedFrom);
      const made = { sku, name: `${sku} ${event.id}`, everPools: new Set(), source, paused: data.paused };
      this.#items.set(sku, { ...made, unitIds: new Set(), allocationItems: [] });
      source?.allocationItems.push(this.#items.get(sku));
    }
    const item = this.#items.get(sku);
    if (!item) return;
    const pools = data.pools ?? data.changes?.pools;
    if (pools) this.#setPools(item, pools);
    if (what === "cancelled" || what === "reopened") item.isCancelled = what === "cancelled";
    if (what === "archived") item.isArchived = true;
    // A source's shelf has lost what is withdrawn from its allocations too.
    if (data.delta < 0 && !("short" in data) && !data.allocation)
      this.#noteGone(event, new Map([[item, -data.delta]]), 1);
    item.paused = data.changes?.paused ?? item.paused;
    const seatCount = what === "created" && data.hasUnits ? data.stock : 0;
    for (const id of data.added ?? Array.from({ length: seatCount }, (_, at) => `A-${at + 1}`)) item.unitIds.add(id);
    for (const id of data.removed ?? []) item.unitIds.delete(id);
    this.#eventsByName.push({ ...event, sku: item.name });
    if (data.set) this.#checkCount(event);
  }

  /** Each item's `pools` has the pools of its pools too. */
  #setPools(changed, pools) {
    changed.ownPools = pools.map((pool) => this.#items.get(pool.sku ?? pool));
    const skusBehind = ({ ownPools }) => ownPools.flatMap((pool) => [pool.sku, ...skusBehind(pool)]);
    for (const item of this.#items.values()) {
      item.pools = [...new Set(skusBehind(item))];
      for (const sku of item.pools) item.everPools.add(sku);
    }
  }

  #noteGone({ at: time }, unitsByItem, sign) {
    for (const [item, units] of unitsByItem)
      if (!item.isArchived) this.#gone.push({ item, time, at: this.events.length - 1, units: sign * units });
  }

  /**
   * A count leaves the figure of an item and its allocations at what was counted, less what has been sold or withdrawn
   * since, but for what it is short.
   */
  #checkCount({ id, sku, data: { set, short } }) {
    const family = [this.#items.get(sku), ...this.#items.get(sku).allocationItems];
    let expected = set.stock ?? set.unsold;
    for (const { item, time, at, units } of set.asOf && "unsold" in set ? this.#gone : []) {
      if (!family.includes(item)) continue;
      if (time >= set.asOf) expected -= units;
      // It began before the count and may have committed after it, so either answer is right.
      else if (at >= this.eventsBeforeWave) return;
    }
    const figureOf = ({ stock, available, held }) => ("stock" in set ? stock : available + held);
    const found = family.reduce((sum, item) => sum + figureOf(this.#booksOf(item)), -short);
    if (found !== expected)
      this.report("a count is reached", `Event ${id} leaves ${sku} at ${found}, not ${expected}.`);
  }

  #onReservation(what, event) {
    const { reservationId: id, type, data } = event;
    const cart = this.carts.get(id) ?? {
      id,
      status: null,
      lines: [],
      items: new Map(),
      pools: new Map(),
      counted: new Map(),
      createdAt: event.at,
    };
    this.carts.set(id, cart);
    const isRepeat = data.status === cart.status && !KEEPS_STATUS.test(type);
    // A refund of codes and other units has an event for each, and both have the status from before it.
    const isRestOfRefund = what === "refunded" && cart.last?.type === type && cart.last.at === event.at;
    const previousStatus = what === "received" ? null : data.previousStatus;
    if (isRepeat || (previousStatus !== cart.status && !isRestOfRefund)) this.#outOfTurn(event, cart.status);

    // A line stays with the item that had its sku when it was taken.
    const isNewCart = cart.status === null || Boolean(data.previousLines);
    const before = this.#withItems(cart, data.previousLines, data.previousPools);
    const giver = this.carts.get(data.transferredFrom);
    if (isNewCart) for (const { sku } of data.lines) cart.items.set(sku, (giver?.items ?? this.#items).get(sku));
    for (const { sku } of (isNewCart && data.pools) || []) cart.pools.set(sku, (giver?.pools ?? this.#items).get(sku));
    const now = this.#withItems(cart, data.lines, data.pools);
    const [unitsNow, unitsBefore] = [now, before].map(unitsByItem);
    const taken = tally(cart, what, event, unitsNow, unitsBefore);
    if (!giver) for (const item of taken) this.#checkIsOnSale(item, event);
    if (what === "confirmed" || what === "exchanged") this.#noteGone(event, unitsNow, 1);
    if (what === "exchanged") this.#noteGone(event, unitsBefore, -1);
    if (what === "refunded" && data.restock) this.#noteGone(event, unitsNow, -1);
    const touched = data.shares ?? data.lines;
    if (data.cancelled && !touched.some(({ sku }) => this.#drawsOn(cart.items.get(sku), data.cancelled)))
      this.report("a cancellation touches only its item", `Event ${event.id} has nothing of ${data.cancelled}.`);

    if (isNewCart) cart.lines = data.lines;
    const { skus } = this.queues.get(cart.heldFor) ?? {};
    if (skus && !cart.hasLeft && !cart.lines.some(({ sku }) => skus.includes(sku))) cart.heldFor = null;
    if (what === "released" && !data.cancelled) cart.releasedFrom = cart.heldFor;
    Object.assign(cart, { userId: data.userId, status: data.status, expiresAt: data.expiresAt, last: event });
    this.#notePayBack(what, event);

    const byName = (some) => some.map(({ item, ...line }) => ({ ...line, sku: item.name }));
    this.#eventsByName.push({
      ...event,
      data: { ...data, lines: byName(now), previousLines: byName(before), pools: [], previousPools: [] },
    });
    this.#books = null;
    for (const item of what === "confirmed" ? unitsNow.keys() : taken)
      this.#checkLimits(item, cart, event, taken.includes(item));
  }

  /** The lines and their pools in one list, each with its item. */
  #withItems({ items, pools: poolItems }, lines = [], pools = []) {
    return [
      ...lines.map((line) => ({ ...line, item: items.get(line.sku) })),
      ...pools.map((pool) => ({ ...pool, item: poolItems.get(pool.sku) })),
    ];
  }

  /** `perUserLimit` may have been lowered since a hold was made, and so is checked only when units are taken. */
  #checkLimits(item, cart, { id, type, at }, isTaken) {
    const { limits, perUserLimit } = this.#booksOf(item);
    const all = isTaken && perUserLimit !== null ? [...limits, { by: "user", max: perUserLimit }] : limits;
    const carts = [...this.carts.values()].filter(
      ({ userId }) => userId.startsWith("$") && !this.usersBeingErased.has(userId),
    );
    const limit = limitPassed(all, item, cart, carts, at);
    if (limit)
      this.report(
        "no limit is ever passed",
        `Event ${id}, ${type}, passes ${limit.max} of ${item.sku} by ${limit.by}.`,
      );
  }

  /** An archived allocation cannot be cancelled itself, so its sales go with its source. */
  #drawsOn(item, sku) {
    return item.sku === sku || item.everPools.has(sku) || (item.isArchived && item.source?.sku === sku);
  }

  #checkIsOnSale({ sku, isCancelled, isArchived, paused }, { id, type, data }) {
    const isPaused = paused && !data.override?.includes("pause");
    const state = isArchived ? "an archived" : isCancelled ? "a cancelled" : isPaused ? "a paused" : null;
    if (state) this.report(`${state} item sells nothing`, `Event ${id}, ${type}, takes units of ${sku}.`);
  }

  #notePayBack(what, { reservationId: id, data: { paymentId, cancelled } }) {
    if (what === "refund_due" || what === "paid_twice" || (what === "refunded" && cancelled)) {
      this.payBacks.push({ id, paymentId });
    } else if (what === "paid_back" || what === "refunded") {
      for (const due of this.payBacks) due.isSettled ||= due.id === id && due.paymentId === paymentId;
    }
  }

  #onQueue(what, event) {
    const { queue: name, skus, grants, startsAt, endsAt, drawAt, changes } = event.data;
    if (what === "created" && !this.queues.has(name)) {
      this.queues.set(name, { name, skus, grants, startsAt, endsAt, awaitsDraw: drawAt !== null });
      return;
    }
    const queue = this.queues.get(name);
    if (what === "created" || queue.isFinished) this.#outOfTurn(event, queue.isFinished ? "finished" : "there");
    if (what === "drawn" && !queue.awaitsDraw) this.#outOfTurn(event, "drawn");
    if (what === "drawn") queue.awaitsDraw = false;
    if (what === "finished") queue.isFinished = true;
    if (changes?.endsAt) queue.hasEnded = true;
    if (changes?.startsAt) queue.startsAt = changes.startsAt;
  }

  #onEntry(what, event) {
    const { queue, userId, reservationId } = event.data;
    const cart = this.carts.get(reservationId);
    if (what === "granted" && event.at < this.queues.get(queue).startsAt) this.#outOfTurn(event, "not started");
    if (cart && what === "granted") Object.assign(cart, { grantedBy: queue, heldFor: queue });
    if (cart && what === "left") cart.hasLeft = true;
    if (!userId.startsWith("$")) {
      for (const userId of this.usersBeingErased) this.entries.set(queue + userId, { queue, userId, state: "unknown" });
      return;
    }
    const { state } = this.entries.get(queue + userId) ?? {};
    const { from, to } = ENTRY_MOVES[what];
    if (state !== "unknown" && !from.includes(state)) this.#outOfTurn(event, state);
    this.entries.set(queue + userId, { queue, userId, state: to });
  }
}
