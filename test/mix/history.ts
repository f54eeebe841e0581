import { booksFrom } from "../support/books-from-events.js";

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
const KEEPS_STATUS = /\.(amended|extended|payment_added|paid_twice|paid_back|refunded)$/;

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

  constructor(report) {
    this.report = report;
  }

  add(event) {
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
    this.#books ??= booksFrom(this.#eventsByName);
    return item && !item.isArchived ? { ...this.#books[item.name], ...item } : undefined;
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
    return [item, ...item.pools.map((sku) => this.item(sku))].every(isOpen) && this.queuesOver(item).every(letsIn);
  }

  /** A guess too. */
  mayBeArchived(item) {
    const isFinished = item.isCancelled || item.paused || item.available === 0;
    const isPool = this.items().some(({ pools }) => pools.includes(item.sku));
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
      const { pools, paused } = data;
      const poolItems = pools.map((pool) => this.#items.get(pool));
      this.#items.set(sku, { sku, name: `${sku} ${event.id}`, pools, poolItems, paused, unitIds: new Set() });
    }
    const item = this.#items.get(sku);
    if (!item) return;
    if (what === "cancelled" || what === "reopened") item.isCancelled = what === "cancelled";
    if (what === "archived") item.isArchived = true;
    item.paused = data.changes?.paused ?? item.paused;
    const seatCount = what === "created" && data.hasUnits ? data.stock : 0;
    for (const id of data.added ?? Array.from({ length: seatCount }, (_, at) => `A-${at + 1}`)) item.unitIds.add(id);
    for (const id of data.removed ?? []) item.unitIds.delete(id);
    const pools = item.poolItems.map(({ name }) => name);
    this.#eventsByName.push({ ...event, sku: item.name, data: what === "created" ? { ...data, pools } : data });
    if (data.set) this.#checkCount(event);
  }

  /** A count leaves its figure at what was counted, less what has been sold or withdrawn since, but for what it is short. */
  #checkCount({ id, sku, data: { set, short } }) {
    const { name, stock, available, held } = this.item(sku);
    let expected = set.stock ?? set.unsold;
    const createdAt = this.events.findLastIndex((event) => event.type === "item.created" && event.sku === sku);
    for (const [at, { type, at: time, sku: adjusted, reservationId, data }] of set.asOf && "unsold" in set
      ? this.events.entries()
      : []) {
      const isWithdrawal = type === "item.adjusted" && adjusted === sku && data.delta < 0 && !("short" in data);
      if (isWithdrawal && at > createdAt) {
        if (time >= set.asOf) expected += data.delta;
        else if (at >= this.eventsBeforeWave) return;
      }
      const sign = type === "reservation.confirmed" ? 1 : type === "reservation.refunded" && data.restock ? -1 : 0;
      for (const line of sign === 0 ? [] : data.lines) {
        const item = this.carts.get(reservationId).items.get(line.sku);
        if (![item, ...item.poolItems].some((each) => each.name === name)) continue;
        if (time >= set.asOf) expected -= sign * line.quantity;
        // It began before the count and may have committed after it, so either answer is right.
        else if (at >= this.eventsBeforeWave) return;
      }
    }
    const found = ("stock" in set ? stock : available + held) - short;
    if (found !== expected)
      this.report("a count is reached", `Event ${id} leaves ${sku} at ${found}, not ${expected}.`);
  }

  #onReservation(what, event) {
    const { reservationId: id, type, data } = event;
    const cart = this.carts.get(id) ?? { id, status: null, lines: [], items: new Map() };
    this.carts.set(id, cart);
    const isRepeat = data.status === cart.status && !KEEPS_STATUS.test(type);
    // A refund of codes and other units has an event for each, and both have the status from before it.
    const isRestOfRefund = what === "refunded" && cart.last?.type === type && cart.last.at === event.at;
    if (isRepeat || (data.previousStatus !== cart.status && !isRestOfRefund)) this.#outOfTurn(event, cart.status);

    // A line stays with the item that had its sku when it was taken.
    const isNewCart = cart.status === null || what === "amended";
    if (isNewCart) for (const { sku } of data.lines) cart.items.set(sku, this.#items.get(sku));
    const hadUnits = ["held", "confirmed"].includes(cart.status);
    if (["held", "confirmed"].includes(data.status) && (isNewCart || !hadUnits)) {
      const drawnBy = (lines) =>
        lines.flatMap(({ sku, quantity }) =>
          Array(quantity)
            .fill([cart.items.get(sku), ...cart.items.get(sku).poolItems])
            .flat(),
        );
      const [before, after] = [drawnBy(hadUnits ? cart.lines : []), drawnBy(data.lines)];
      const unitsOf = (item, drawn) => drawn.filter((each) => each === item).length;
      for (const item of new Set(after))
        if (unitsOf(item, after) > unitsOf(item, before)) this.#checkIsOnSale(item, event);
    }
    if (data.cancelled && !data.lines.some(({ sku }) => this.#drawsOn(cart.items.get(sku), data.cancelled)))
      this.report("a cancellation touches only its item", `Event ${event.id} has nothing of ${data.cancelled}.`);

    if (isNewCart) cart.lines = data.lines;
    const { skus } = this.queues.get(cart.heldFor) ?? {};
    if (skus && !cart.hasLeft && !cart.lines.some(({ sku }) => skus.includes(sku))) cart.heldFor = null;
    if (what === "released" && !data.cancelled) cart.releasedFrom = cart.heldFor;
    Object.assign(cart, { userId: data.userId, status: data.status, expiresAt: data.expiresAt, last: event });
    this.#notePayBack(what, event);

    const byName = (lines, items) => lines?.map((line) => ({ ...line, sku: items.get(line.sku).name }));
    const pools = new Map(
      [...cart.items.values()].flatMap(({ poolItems }) => poolItems.map((pool) => [pool.sku, pool])),
    );
    const lines = {
      lines: byName(data.lines, cart.items),
      previousLines: byName(data.previousLines, cart.items),
      pools: byName(data.pools, pools),
      previousPools: byName(data.previousPools, pools),
    };
    this.#eventsByName.push({ ...event, data: { ...data, ...lines } });
  }

  #drawsOn(item, sku) {
    return item.sku === sku || item.pools.includes(sku);
  }

  #checkIsOnSale({ sku, isCancelled, isArchived, paused }, { id, type }) {
    const state = isArchived ? "an archived" : isCancelled ? "a cancelled" : paused ? "a paused" : null;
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
    const { queue: name, skus, grants, drawAt, changes } = event.data;
    if (what === "created" && !this.queues.has(name)) {
      this.queues.set(name, { name, skus, grants, awaitsDraw: drawAt !== null });
      return;
    }
    const queue = this.queues.get(name);
    if (what === "created" || queue.isFinished) this.#outOfTurn(event, queue.isFinished ? "finished" : "there");
    if (what === "drawn" && !queue.awaitsDraw) this.#outOfTurn(event, "drawn");
    if (what === "drawn") queue.awaitsDraw = false;
    if (what === "finished") queue.isFinished = true;
    if (changes?.endsAt) queue.hasEnded = true;
  }

  #onEntry(what, event) {
    const { queue, userId, reservationId } = event.data;
    const cart = this.carts.get(reservationId);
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
