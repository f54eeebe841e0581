import { createHmac } from "node:crypto";
import { Books, whyNotOnSale, withEffects, withPoolsOf } from "./books.js";
import { unitsOf } from "./case-file.js";

/** Every cart that would serve an entry. */
const choicesOf = (lines) =>
  lines.reduce(
    (carts, { anyOf, ...line }) =>
      carts.flatMap((cart) => (anyOf ?? [line.sku]).map((sku) => [...cart, { ...line, sku }])),
    [[]],
  );

class Line {
  /** By user, in order of joining. */
  waiting = new Map();
  passedOver = new Map();
  granted = new Set();
  /** Each user's latest entry, which a user who returns takes up again. */
  lastOf = new Map();
  joined = 0;

  constructor(settings) {
    Object.assign(this, settings, { awaitsDraw: settings.drawAt !== null });
  }

  follow({ type, at, data: { userId, wanted: lines, seed } }) {
    const entry = this.waiting.get(userId) ?? this.passedOver.get(userId) ?? this.lastOf.get(userId);
    for (const group of [this.waiting, this.passedOver, this.granted]) group.delete(userId);
    if (type === "entry.joined") {
      const isInDraw = this.awaitsDraw && at < Date.parse(this.drawAt);
      this.waiting.set(userId, { userId, lines, place: isInDraw ? "" : `z${String(this.joined++).padStart(9, "0")}` });
    } else if (type === "entry.returned") this.waiting.set(userId, entry);
    else if (type === "entry.changed") this.waiting.set(userId, Object.assign(entry, { lines }));
    else if (type === "entry.passed_over") this.passedOver.set(userId, entry);
    else if (type === "entry.granted") this.granted.add(userId);
    else if (type === "queue.drawn") this.draw(seed);
    if (entry) this.lastOf.set(userId, entry);
  }

  draw(seed) {
    this.awaitsDraw = false;
    for (const entry of this.waiting.values()) {
      entry.place ||= createHmac("sha256", seed).update(entry.userId).digest("hex");
    }
  }
}

/** Plays the whole feed again, and looks at who got units while who was waiting. */
export function* firstComeFirstServed({ ledger }) {
  const books = new Books(ledger.items);
  const sellable = (sku, at) => (whyNotOnSale(books.get(sku).settings, at) ? 0 : books.get(sku).available);
  const withPools = withPoolsOf(ledger.items);
  const fitsAt = (at) => (lines) => withPools(lines).every(({ sku }, _, all) => unitsOf(all, sku) <= sellable(sku, at));
  const queues = new Map();

  for (const [index, event] of withEffects(ledger).entries()) {
    const { type, at, data, reservationId, effects } = event;
    const fits = fitsAt(at);
    if (type === "queue.created") queues.set(data.name, new Line(data));
    else if (type === "queue.updated") Object.assign(queues.get(data.queue), data.changes);
    else if (type.startsWith("reservation.")) {
      const taken = effects.map(({ sku, available }) => ({ sku, quantity: -available }));
      const skus = taken.map(({ sku }) => sku).filter((sku) => unitsOf(taken, sku) > 0);
      const next = ledger.feed[index + 1];
      const isGrant = next?.type === "entry.granted" && next.data.reservationId === reservationId;
      for (const queue of skus.length > 0 && !data.override?.includes("queue") ? queues.values() : []) {
        if (queue.endsAt !== null && at >= Date.parse(queue.endsAt)) continue;
        if (isGrant) {
          if (queue.name === next.data.queue)
            yield* passed(queue, next, ({ lines }) => queue.strict || choicesOf(lines).some(fits));
        } else if (queue.grants === "hold") {
          // In a pool, the public may have what the waiter does not need.
          const wants = (lines) =>
            fits(lines) &&
            withPools(lines).some(
              ({ sku }, _, all) =>
                skus.includes(sku) &&
                books.get(sku).available - unitsOf(taken, sku) <
                  (queue.skus.includes(sku) && lines.length === 1 ? Infinity : unitsOf(all, sku)),
            );
          const waiter = [...queue.waiting.values()].find(({ lines }) => choicesOf(lines).some(wants));
          if (waiter) yield `${reservationId} took units for which ${waiter.userId} waited in ${queue.name}`;
        } else if (
          data.previousStatus === null &&
          queue.skus.some((sku) => skus.includes(sku)) &&
          !queue.granted.has(data.userId)
        ) {
          yield `${reservationId} was made without a turn in ${queue.name}`;
        }
      }
    } else if (queues.has(data.queue)) {
      const queue = queues.get(data.queue);
      if (type === "entry.granted" && queue.grants === "turn") {
        yield* passed(queue, event, () => true);
        const units = queue.skus.reduce((sum, sku) => sum + sellable(sku, at), 0);
        if (queue.granted.size >= Math.min(queue.maxActive, units)) yield `${queue.name} opened a turn too many`;
      }
      queue.follow(event);
    }
    books.follow(event);
  }

  if (ledger.isSettled) yield* leftWaiting(queues.values(), fitsAt(ledger.readAt));
}

function* leftWaiting(queues, fits) {
  for (const { grants, waiting, granted, maxActive, strict, name, endsAt, awaitsDraw } of queues) {
    const inOrder = [...waiting.values()].sort((a, b) => (a.place < b.place ? -1 : 1));
    const left =
      grants === "hold" && inOrder.slice(0, strict ? 1 : undefined).find(({ lines }) => choicesOf(lines).some(fits));
    if (left && !endsAt && !awaitsDraw && granted.size < maxActive)
      yield `${left.userId} still waits in ${name} for units that are free`;
  }
}

function* passed({ waiting, name, awaitsDraw }, { data: { userId } }, couldBeServed) {
  const { place } = waiting.get(userId) ?? {};
  if (awaitsDraw || !place) yield `${userId} was served in ${name} without a place`;
  for (const other of waiting.values()) {
    if (other.place < place && couldBeServed(other)) yield `${userId} was served ahead of ${other.userId} in ${name}`;
  }
}
