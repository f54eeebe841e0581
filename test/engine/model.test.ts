import { drizzle } from "drizzle-orm/mysql2";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { expireHolds } from "../../src/features/sales/expire-holds.js";
import { startParts } from "../../src/gateway/start-parts.js";
import { booksFrom, readFeed } from "../support/books-from-events.js";
import { useWorld } from "../support/world.js";
import { ShopModel } from "./shop-model.js";

const world = useWorld();
const SEED = Number(process.env.MODEL_SEED ?? 20_300_131);
const RUNS = Number(process.env.MODEL_RUNS ?? 18);
const HOUR_MS = 3_600_000;
const POOLS = { venue: [], shirt: [], floor: ["venue"], balcony: ["venue"] };
const WINDOWS = {
  open: { opensAt: null, closesAt: null },
  not_open: { opensAt: "2999-01-01T00:00:00Z", closesAt: null },
  closed: { opensAt: null, closesAt: "2001-01-01T00:00:00Z" },
};

const int = (min, max) => fc.integer({ min, max });
const oneOf = fc.constantFrom;
const sku = oneOf(...Object.keys(POOLS));
const lines = fc.dictionary(sku, int(1, 3), { minKeys: 1, maxKeys: 2, noNullPrototype: true });
const limit = oneOf(null, null, 3, 5);
const op = (weight, kind, fields = {}) => ({
  weight,
  arbitrary: fc.record({
    kind: fc.constant(kind),
    gateway: int(0, 1),
    target: fc.nat(),
    times: oneOf(1, 1, 1, 1, 1, 2),
    tx: oneOf(null, null, null, "commit", "rollback"),
    ...fields,
  }),
});
const operation = fc.oneof(
  op(12, "reserve", { userId: oneOf("0", "1", "7", "ana"), key: int(1, 6), lines, confirm: oneOf(false, false, true) }),
  op(2, "retry"),
  op(7, "confirm", { paymentId: oneOf(null, "first", "first", "second") }),
  op(2, "release"),
  op(4, "expire"),
  op(4, "extend", { hours: oneOf(1, 1, 3, 5) }),
  op(7, "refund", { key: int(1, 3), part: oneOf("all", "one", "one", "any"), lines, restock: fc.boolean() }),
  op(3, "adjust", { sku, key: int(1, 2), delta: oneOf(-20, -3, -1, 4, 4) }),
  op(3, "setStock", { sku, key: int(2, 4), figure: oneOf("stock", "unsold"), count: oneOf(0, 2, 9, 14) }),
  op(4, "update", {
    sku,
    changes: fc.oneof(
      fc.record({ shards: int(1, 5) }),
      fc.record({ perUserLimit: limit, shards: int(1, 5) }),
      fc.record({ paused: oneOf(true, false, false) }),
      fc.record({ window: oneOf("open", "open", "not_open", "closed") }),
    ),
  }),
  op(1, "rebalance", { sku }),
  op(1, "create", { sku, stock: int(0, 5) }),
);
const openingItem = fc.record({ stock: int(4, 14), shards: int(1, 4), perUserLimit: limit });

test("the gateway agrees with an independent model over random sequences of every operation", async () => {
  // Two, so that each keeps meeting settings that the other has changed.
  const gateways = [world.gateway, await world.open({ redis: null })];
  const db = drizzle(world.pool);
  const sweeper = await startParts({ mysql: world.urls.mysql, jobs: false });
  onTestFinished(sweeper.stop);
  const seen = new Set();
  let runs = 0;

  async function run(opening, operations) {
    const prefix = `run${++runs}-`;
    const toLines = (units) => Object.entries(units).map(([each, quantity]) => ({ sku: prefix + each, quantity }));
    const cursor = (await readFeed(world.gateway)).next;
    const reserves = [];
    let model = new ShopModel();

    const real = {
      create: (gateway, { sku, stock, shards, perUserLimit }) =>
        gateway.items.create({
          sku: prefix + sku,
          stock,
          shards,
          perUserLimit,
          pools: POOLS[sku].map((p) => prefix + p),
        }),
      update: (gateway, { sku, changes: { window, ...changes } }) =>
        gateway.items.update(prefix + sku, { ...changes, ...WINDOWS[window] }),
      adjust: (gateway, { sku, key, delta }) => gateway.items.adjust(prefix + sku, { idempotencyKey: `${key}`, delta }),
      setStock: (gateway, { sku, key, figure, count }) =>
        gateway.items.setStock(prefix + sku, { idempotencyKey: `${key}`, [figure]: count }),
      rebalance: (gateway, { sku }) => gateway.items.rebalance(prefix + sku),
      reserve: (gateway, { userId, key, lines, confirm }, _, options) =>
        gateway.reserve(
          { userId, idempotencyKey: prefix + key, lines: toLines(lines), confirm, holdMs: 2 * HOUR_MS },
          options,
        ),
      confirm: (gateway, { paymentId }, { id }, options) => gateway.confirm(id, { paymentId }, options),
      release: (gateway, _, { id }, options) => gateway.release(id, options),
      extend: (gateway, { hours }, { id }, options) => gateway.extend(id, { holdMs: hours * HOUR_MS }, options),
      refund: (gateway, { key, lines, restock }, { id }, options) =>
        gateway.refund(
          id,
          { idempotencyKey: `${key}`, restock, ...(lines ? { lines: toLines(lines) } : { all: true }) },
          options,
        ),
      async expire(_gateway, _, { id, status }) {
        if (status === "held") await world.lapse(id);
        await expireHolds(sweeper.engine, new AbortController().signal);
        return { ok: true };
      },
    };

    async function inTransaction(ending, call) {
      const rollBack = new Error("roll back");
      let result = null;
      const work = async (tx) => {
        await tx.execute("select count(*) from sg_shards");
        result = await call({ tx });
        if (ending === "rollback") throw rollBack;
      };
      await db.transaction(work).catch((error) => expect(error).toBe(rollBack));
      return result;
    }

    async function step(given) {
      const step = given.kind === "retry" ? reserves[given.target % reserves.length] : { ...given };
      const target = model.reservations.at(-1 - (given.target % Math.min(4, model.reservations.length)));
      const isChange = ["confirm", "release", "expire", "extend", "refund"].includes(step?.kind);
      if (!step || (isChange && !target)) return;
      if (step.kind === "reserve") reserves.push(step);
      if (step.part === "all") step.lines = null;
      if (step.part === "one") step.lines = { [Object.keys(target.lines)[0]]: 1 };

      const ending = (isChange || step.kind === "reserve") && step.kind !== "expire" ? given.tx : null;
      const call = (options?) => real[step.kind](gateways[given.gateway], step, target, options);
      const result = await (ending ? inTransaction(ending, call) : call());
      const before = model.copy();
      const allowed = [model[step.kind]({ pools: POOLS[step.sku], ...step }, target)].flat();
      const outcome = result.ok ? (result.replayed ? "replay" : "ok") : result.code;
      expect(allowed).toContain(outcome);
      if (step.kind === "setStock" && result.ok) expect(result.short).toBe(model.shorts[`${step.sku} ${step.key}`]);
      seen.add(`${step.kind} ${outcome}`);
      if (step.kind === "reserve" && outcome === "ok") model.reservations.at(-1).id = result.reservation.id;
      if (result.reservation) {
        const { status, payments, refunded, lines } = model.reservations.find(({ id }) => id === result.reservation.id);
        const shown = Object.entries(lines).map(([each, quantity]) => {
          return { sku: prefix + each, quantity, refunded: refunded[each] ?? 0 };
        });
        expect(result.reservation).toMatchObject({ status, paymentId: payments[0] ?? null, lines: shown });
      }
      if (ending === "rollback") model = before;
      if (step.kind === "create" && outcome === "ok") model.items[step.sku].shards = step.shards;

      const { items } = await world.gateway.items.list({ after: prefix, limit: Object.keys(model.items).length });
      for (const item of items) expect(item).toMatchObject(model.figures(item.sku.slice(prefix.length)));
    }

    for (const [index, sku] of Object.keys(POOLS).entries())
      await step({ kind: "create", gateway: 0, sku, ...opening[index] });
    for (const each of operations) for (let turn = 0; turn < each.times; turn++) await step(each);

    const { events } = await readFeed(world.gateway, cursor);
    expect(events.map((event) => event.type)).toEqual(model.eventTypes);
    for (const [sku, item] of Object.entries(booksFrom(events))) await world.expectBooks(sku, item);
    for (const sku of Object.keys(POOLS)) {
      const { reservations } = await world.gateway.reservations.list({ sku: prefix + sku });
      const drawing = model.reservations.filter((each) => model.unitsOf(sku, each.lines) > 0);
      expect(reservations).toMatchObject(drawing.map(({ id, status }) => ({ id, status })));
    }
  }

  const sequences = fc.array(operation, { minLength: 45, maxLength: 60 });
  const openings = fc.array(openingItem, { minLength: 4, maxLength: 4 });
  await fc.assert(fc.asyncProperty(openings, sequences, run), { seed: SEED, numRuns: RUNS, endOnFailure: true });

  // Agreement means little unless the sequences reach every answer.
  const answers = {
    reserve: "ok replay key_reused invalid_state sold_out limit_reached paused not_open closed",
    confirm: "ok replay already_paid refund_due invalid_state",
    release: "ok replay invalid_state",
    extend: "ok replay invalid_state",
    refund: "ok replay key_reused over_refund invalid_state",
    adjust: "ok replay key_reused insufficient_stock",
    setStock: "ok replay key_reused",
    update: "ok replay",
    create: "ok item_exists",
  };
  const wanted = Object.entries(answers).flatMap(([kind, codes]) => codes.split(" ").map((code) => `${kind} ${code}`));
  expect(wanted.filter((answer) => !seen.has(answer))).toEqual([]);
}, 600_000);
