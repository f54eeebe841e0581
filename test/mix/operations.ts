import { HANDOVER, NOTHING_TO_CHOOSE, SKUS, sourceOf } from "./choices.js";
import { LIVE_STATES } from "./history.js";
import { CONSUMERS, WEBHOOK } from "./stage.js";
import { inMs, LAST_READ, labelOfToken, REHEARSAL } from "./steps.js";

const isLive = ({ state }) => LIVE_STATES.includes(state);
const anyCart = (choose) => [choose.cart().label];
const anyItem = (choose) => [choose.item().sku];
const anyQueue = (choose) => [choose.queue(() => true).name];
const seatedItem = (choose) => [choose.item(({ hasUnits, secret }) => hasUnits && !secret).sku];
const dryRun = (choose) => choose.maybe(0.1, { dryRun: true });
const nothing = () => [];
const newCartFor = (status) => (choose) => {
  const { label, userId } = choose.cart(status);
  const more = { ...choose.identitiesOf(userId, status === "held" ? 0.3 : 1), ...choose.override() };
  return [label, { idempotencyKey: choose.fresh("cart"), lines: choose.linesFor(userId), ...more }];
};
const hasSpareUnits = ({ unlimited, isCancelled, available }) => !unlimited && !isCancelled && available > 1;

/**
 * Every operation of the mix, by its name in the library.
 *
 * - `args` chooses its arguments, and `weight` (by default 1) says how often.
 * - `events` are the types of which a call that changes something makes one, and a call that changes nothing none.
 * - `takesOptions` says that it can be made in a transaction or with a writer.
 * - `invalid` matches the fields for which another call can turn its input into an `invalid_request`.
 * - `forgetsKeys` says that an idempotency key may win again after it.
 */
export const OPERATIONS = {
  reserve: {
    weight: 26,
    takesOptions: true,
    events: ["reservation.held", "reservation.confirmed"],
    args(choose) {
      const userId = choose.user();
      const how = choose.chance(0.3) ? { confirm: true, paymentId: choose.fresh("pay") } : { holdMs: choose.lifeMs() };
      const more = { ...how, ...choose.identitiesOf(userId, how.confirm ? 1 : 0.5), ...choose.override() };
      return [{ userId, idempotencyKey: choose.fresh("order"), lines: choose.linesFor(userId), ...more }];
    },
  },
  confirm: {
    weight: 10,
    takesOptions: true,
    events: ["reservation.confirmed"],
    args(choose) {
      const cart = choose.chance(0.75) ? choose.cart("held", "expired") : choose.cart("released", "confirmed");
      return [cart.label, { paymentId: choose.fresh("pay"), ...choose.identitiesOf(cart.userId) }];
    },
  },
  extend: {
    weight: 4,
    takesOptions: true,
    events: ["reservation.extended", "reservation.revived"],
    args(choose) {
      const { label, status } = choose.cart("held", "expired");
      return [label, { holdMs: choose.lifeMs(), revive: status === "expired" || choose.chance(0.5) }];
    },
  },
  amend: {
    weight: 8,
    takesOptions: true,
    events: ["reservation.amended"],
    args: newCartFor("held"),
  },
  exchange: { weight: 7, takesOptions: true, events: ["reservation.exchanged"], args: newCartFor("confirmed") },
  transfer: {
    weight: 5,
    takesOptions: true,
    events: ["reservation.transferred"],
    invalid: /^lines|toUserId/,
    args(choose) {
      const cart = choose.cart("confirmed");
      const toUserId = choose.user((userId) => userId !== cart.userId);
      const what = choose.maybe(0.6, { lines: [choose.partOf(cart)] });
      const more = { ...what, ...choose.identitiesOf(toUserId), ...choose.override() };
      return [cart.label, { idempotencyKey: choose.fresh("gift"), toUserId, ...more }];
    },
  },
  release: {
    weight: 4,
    takesOptions: true,
    events: ["reservation.released"],
    args: (choose) => [choose.cart("held", "expired").label],
  },
  refund: {
    weight: 8,
    takesOptions: true,
    events: ["reservation.refunded"],
    invalid: /^lines/,
    args(choose) {
      const cart = choose.cart("confirmed", "refund_due");
      const what = choose.chance(0.4) ? { all: true } : { lines: [choose.partOf(cart)] };
      return [
        cart.label,
        { idempotencyKey: choose.fresh("refund"), ...what, ...choose.maybe(0.3, { restock: false }) },
      ];
    },
  },

  "reservations.settle": {
    weight: 3,
    events: ["reservation.refunded", "reservation.paid_back"],
    args(choose) {
      const { id, paymentId } = choose.among(choose.history.payBacks, ({ isSettled }) => !isSettled);
      return [choose.among([choose.shop.labelOf(id)].filter(Boolean)), { paymentId }];
    },
  },
  "reservations.get": { args: anyCart },
  "reservations.history": { args: anyCart },
  "reservations.list": { args: (choose) => [choose.pick([{ userId: choose.user() }, { sku: choose.item().sku }])] },
  "reservations.find": { args: (choose) => [choose.user()] },
  "sales.summary": { invalid: /^from$/, args: () => [{ from: LAST_READ, to: "2999-01-01T00:00:00Z", per: "day" }] },
  "reservations.toPayBack": { args: () => [{ limit: 20 }] },

  "items.create": {
    weight: 8,
    events: ["item.created"],
    args: (choose) => [choose.newItem(choose.among(SKUS, (sku) => !choose.history.item(sku)))],
  },
  "items.allocate": {
    weight: 5,
    events: ["item.created"],
    invalid: /^sku/,
    args(choose) {
      const source = choose.item((item) => hasSpareUnits(item) && !item.source);
      const sku = `${source.sku}/${choose.pick(["house", "flash"])}`;
      const settings = { ...choose.maybe(0.4, { closesAt: inMs(200) }), ...choose.limits(0.2) };
      return [source.sku, { sku, ...choose.someOf(source), ...settings, ...choose.override() }];
    },
  },
  "items.move": {
    weight: 5,
    events: ["item.adjusted"],
    invalid: /^(from|to|units)/,
    args(choose) {
      const from = choose.item(hasSpareUnits);
      const isAlike = ({ sku, hasUnits, unlimited }) =>
        hasUnits || from.hasUnits ? sourceOf(sku) === sourceOf(from.sku) : !unlimited;
      const to = choose.item((item) => item.sku !== from.sku && isAlike(item)).sku;
      return [
        { idempotencyKey: choose.fresh("move"), from: from.sku, to, ...choose.someOf(from), ...choose.override() },
      ];
    },
  },
  "items.update": {
    weight: 6,
    invalid: /opensAt|closesAt|^pools/,
    args(choose) {
      const { sku, paused, opensAt, closesAt, isCancelled } = choose.item();
      if ((paused || opensAt || closesAt) && !isCancelled && choose.chance(0.8))
        return [sku, { paused: false, opensAt: null, closesAt: null }];
      const changes = [
        { shards: choose.whole(1, 5) },
        { shards: choose.whole(1, 5) },
        { perUserLimit: choose.pick([null, 1, 5]) },
        { maxHoldMs: choose.pick([null, 200]) },
        { pools: choose.poolsFor(sku) },
        { pools: choose.poolsFor(sku) },
        { paused: !paused },
        { opensAt: choose.time() },
        { closesAt: choose.time() },
      ];
      return [sku, choose.pick(changes)];
    },
  },
  "items.adjust": {
    weight: 6,
    events: ["item.adjusted"],
    invalid: /^add|delta/,
    args(choose) {
      const { sku, hasUnits, secret, unitIds } = choose.item((item) => !item.isCancelled && !item.unlimited);
      const idempotencyKey = choose.fresh("adjust");
      if (!hasUnits) return [sku, { idempotencyKey, delta: choose.pick([-2, -1, 1, 3, 10]) }];
      if (secret) return [sku, { idempotencyKey, add: choose.codes(4) }];
      const seat = choose.seat();
      return [sku, { idempotencyKey, ...(unitIds.has(seat.id) ? { remove: [seat.id] } : { add: [seat] }) }];
    },
  },
  "items.setStock": {
    weight: 4,
    events: ["item.adjusted"],
    mayMakeNoEvent: true,
    invalid: /stock|unsold|asOf/,
    args: (choose) => [
      choose.item(({ hasUnits, unlimited, source }) => !hasUnits && !unlimited && !source).sku,
      {
        idempotencyKey: choose.fresh("count"),
        [choose.pick(["stock", "unsold"])]: choose.pick([0, 2, 10, 30]),
        ...choose.maybe(0.4, { asOf: inMs(-choose.pick([30, 100, 500])) }),
      },
    ],
  },
  "items.rebalance": { args: anyItem },
  "items.cancel": { weight: 2, args: (choose) => [choose.item().sku, dryRun(choose)] },
  "items.reopen": {
    weight: 2,
    events: ["item.reopened"],
    args: (choose) => [choose.item(({ isCancelled }) => isCancelled).sku],
  },
  "items.archive": {
    weight: 5,
    forgetsKeys: true,
    args: (choose) => [choose.item((item) => choose.history.mayBeArchived(item)).sku, dryRun(choose)],
  },
  "items.get": { args: anyItem },
  "items.getMany": { args: () => [SKUS] },
  "items.list": { args: () => [{ after: "$", limit: 10 }] },
  "items.units": { args: seatedItem },
  "items.availability": { args: seatedItem },
  "items.audit": { args: anyItem },

  "queues.create": {
    weight: 4,
    events: ["queue.created"],
    invalid: /^skus$/,
    args(choose) {
      const { history } = choose;
      const grants = choose.pick(["hold", "hold", "turn"]);
      if (history.openQueues().length >= 2) throw NOTHING_TO_CHOOSE;
      const before = history.openQueues().find(({ endsAt }) => endsAt === HANDOVER);
      if (before && choose.chance(0.7))
        return [{ name: choose.fresh("next"), skus: before.skus, grants: before.grants, startsAt: HANDOVER }];
      const isFree = (item) =>
        !item.isCancelled && !item.poolOnly && !history.queuesOver(item).some((queue) => queue.grants === grants);
      const settings = {
        grantMs: choose.lifeMs(),
        ...choose.maybe(0.2, { startsAt: choose.time() }),
        ...choose.maybe(0.3, { endsAt: HANDOVER }),
        ...choose.maybe(0.25, { drawAt: choose.time() }),
        ...choose.maybe(0.25, { maxActive: choose.whole(0, 2) }),
        ...choose.maybe(0.4, grants === "hold" ? { strict: true } : { absentAfterMs: choose.pick([0, 300]) }),
      };
      const skus = [...new Set(choose.several(2, () => choose.item(isFree).sku))];
      return [{ name: choose.fresh(grants === "hold" ? "list" : "room"), skus, grants, ...settings }];
    },
  },
  "queues.update": {
    weight: 3,
    invalid: /startsAt|drawAt|endsAt/,
    args(choose) {
      const { name, awaitsDraw, startsAt } = choose.queue();
      if (startsAt && startsAt !== HANDOVER && choose.chance(0.5)) return [name, { startsAt: inMs(0) }];
      const changes = [{ endsAt: inMs(0) }, { maxActive: choose.pick([null, 0, 1]) }, { grantMs: choose.lifeMs() }];
      return [name, awaitsDraw ? { drawAt: inMs(0) } : choose.pick(changes)];
    },
  },
  "queues.join": {
    weight: 14,
    args(choose) {
      const { name, grants, skus } = choose.queue();
      const items = choose.several(skus.length, () => choose.item(({ sku }) => skus.includes(sku)));
      const wanted = skus
        .flatMap((sku) => items.find((item) => item.sku === sku) ?? [])
        .map((item) => choose.line(item));
      if (wanted.length === 0) throw NOTHING_TO_CHOOSE;
      const anyOf = choose.pick([skus, skus.toReversed()]);
      const lines = choose.chance(0.3) ? wanted.with(0, { anyOf, quantity: wanted[0].quantity ?? 1 }) : wanted;
      const userId = choose.user();
      return [name, { userId, ...(grants === "hold" && { lines }), ...choose.identitiesOf(userId, 0.5) }];
    },
  },
  "queues.leave": {
    weight: 5,
    args(choose) {
      const { queue, userId } = choose.entry(choose.chance(0.5) ? isLive : undefined);
      return [queue, userId];
    },
  },
  "queues.entry": {
    weight: 3,
    args(choose) {
      const { queue, userId } = choose.entry(isLive);
      return [queue, userId];
    },
  },
  "queues.entryByToken": {
    args(choose) {
      const { queue, userId } = choose.entry(isLive);
      return [labelOfToken(queue, userId)];
    },
  },
  "queues.get": { args: anyQueue },
  "queues.list": { args: () => [{ after: "$", limit: 10 }] },
  "queues.entries": { args: anyQueue },
  "queues.audit": { args: anyQueue },

  "users.erase": {
    weight: 2,
    forgetsKeys: true,
    args: (choose) => [choose.user((userId) => !choose.history.hasAnythingLive(userId)), dryRun(choose)],
  },
  prune: { args: (choose) => [{ before: LAST_READ, allowRecent: true, ...dryRun(choose) }] },
  "events.list": { args: () => [{ from: LAST_READ, types: ["reservation.confirmed"], limit: 10 }] },
  "rehearsals.begin": { args: (choose) => [{ stock: choose.whole(1, 20), ...choose.maybe(0.3, { seats: true }) }] },
  "rehearsals.end": { weight: 2, args: (choose) => [choose.chance(0.8) ? REHEARSAL : choose.item().sku] },
  "consumers.list": { args: nothing },
  "consumers.remove": { args: (choose) => [choose.pick(CONSUMERS)] },
  "webhooks.listSetAside": { args: () => [WEBHOOK, { limit: 10 }] },
  "webhooks.resend": { args: () => [WEBHOOK] },
  metrics: { args: nothing },
  stats: { args: nothing },
  fleet: { args: nothing },
  isReady: { args: nothing },
};
