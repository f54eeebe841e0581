import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { MIGRATIONS } from "../../src/gateway/migrations.js";
import { createGateway, migrate } from "../../src/index.js";
import { ConnectionPool } from "../../src/platform/mysql/connection-pool.js";
import { applyMigrations } from "../../src/platform/mysql/migrator.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { buildRef } from "../support/build-ref.js";
import { emptyDatabase, order, silentLogger } from "../support/world.js";

const [FIRST, SECOND] = ["6360f10", "7c563ca"];
const STATUSES = ["held", "confirmed", "released", "expired", "refund_due", "refunded"];
const DAY = 86_400_000;
const IN_SMALL_CHUNKS = MIGRATIONS.map((migration) => ({
  ...migration,
  statements: migration.statements.map((statement) => statement.replace(/^-- \d+ rows of/m, "-- 3 rows of")),
}));

async function open(create, { urls }, jobs = false) {
  const gateway = await create({ mysql: urls.mysql, jobs, logger: silentLogger });
  onTestFinished(() => gateway.close());
  return gateway;
}

async function succeeded(call) {
  const answer = await call;
  expect(answer).toMatchObject({ ok: true });
  return answer;
}

/** Leaves every kind of sale that the release knows. `retries` repeat its keyed calls on another gateway. */
async function filledBy(ref) {
  const release = await import(join(await buildRef(ref), "dist/index.js"));
  const database = await emptyDatabase();
  await release.migrate({ mysql: database.urls.mysql });
  const old = await open(release.createGateway, database);
  const [ids, retries] = [{}, []];
  const keyed = (call) => {
    retries.push(call);
    return succeeded(call(old));
  };
  const buy = async (sku, user, more = {}) => {
    const input = order(sku, user, { idempotencyKey: `key ${user}`, holdMs: more.confirm ? undefined : DAY, ...more });
    ids[user] = (await keyed((gateway) => gateway.reserve(input))).reservation.id;
    return ids[user];
  };
  const create = (item) => succeeded(old.items.create(item));

  await create({ sku: "venue", stock: 100, shards: 4, perUserLimit: 3 });
  await create({ sku: "floor", stock: 30, pools: ["venue"] });
  await create({ sku: "茶壶", stock: 30, perUserLimit: 2 });
  await keyed((gateway) => gateway.items.adjust("floor", { idempotencyKey: "delivery", delta: 5 }));
  const cart = ["茶壶", "floor"].map((sku) => ({ sku, quantity: 2 }));
  await buy("floor", "held", { lines: cart, metadata: { note: "it's № 7" } });
  await buy("茶壶", "O'Brien \\ 李", { confirm: true, paymentId: "pay-李" });
  await succeeded(old.confirm(await buy("floor", "paid", { quantity: 3 }), { paymentId: "pay-first" }));
  await old.confirm(ids.paid, { paymentId: "pay-second" });
  await keyed((gateway) =>
    gateway.refund(ids.paid, { idempotencyKey: "part", lines: [{ sku: "floor", quantity: 1 }] }),
  );
  await buy("茶壶", "refunded", { confirm: true });
  await keyed((gateway) => gateway.refund(ids.refunded, { idempotencyKey: "all", all: true }));
  await succeeded(old.release(await buy("floor", "released")));
  await succeeded(old.release(await buy("floor", "due")));
  await old.confirm(ids.due, { paymentId: "pay-late" });
  await buy("floor", "expired", { holdMs: 100 });
  const sweeper = await open(release.createGateway, database, true);
  await expect.poll(async () => (await old.reservations.get(ids.expired)).status).toBe("expired");
  await sweeper.close();

  if (ref === SECOND) {
    await create({ sku: "hall", units: [{ id: "A-1" }, { id: "A-2" }, { id: "A-3" }] });
    await buy("hall", "seated", { lines: [{ sku: "hall", units: ["A-2"] }] });
    await create({ sku: "voucher", secret: true, units: [{ id: "K7Q2" }, { id: "M3ZD" }] });
    await buy("voucher", "coded", { confirm: true });
    await create({ sku: "old pool", stock: 9 });
    await create({ sku: "gig", stock: 9, pools: ["old pool", "venue"] });
    await buy("gig", "archived", { confirm: true });
    ids.amended = (await old.reserve(order("gig", "amended"))).reservation.id;
    const amendment = { idempotencyKey: "two", lines: [{ sku: "gig", quantity: 2 }] };
    await keyed((gateway) => gateway.amend(ids.amended, amendment));
    await succeeded(old.confirm(ids.amended, { paymentId: "pay-gig" }));
    for (const sku of ["gig", "old pool"]) {
      await succeeded(old.items.update(sku, { paused: true }));
      await succeeded(old.items.archive(sku));
    }
    await create({ sku: "gig", stock: 4 });
    await buy("gig", "namesake", { confirm: true });
    await create({ sku: "rained off", stock: 4 });
    await buy("rained off", "cancelled", { confirm: true, paymentId: "pay-rain" });
    await succeeded(old.items.cancel("rained off"));
    const { reservation } = await old.reserve(order("茶壶", "erased", { confirm: true }));
    ids.erased = reservation.id;
    await succeeded(old.users.erase("erased"));
  }
  await buy("floor", "lapsing", { holdMs: 100 });
  return { database, old, ids, retries };
}

/** Everything that the release can read, as calls that any gateway can answer. Each cursor is one that it gave. */
async function readsOf(ref, { old, ids, retries }) {
  const reads = {};
  const add = (path, ...args) => {
    const [group, method] = path.split(".");
    reads[`${path} ${JSON.stringify(args)}`] = (gateway) => gateway[group][method](...args);
  };
  const addPages = async (kind, filter) => {
    add(`${kind}.list`, filter);
    let page = await old[kind].list({ ...filter, limit: 1 });
    for (; page.next && page[kind].length > 0; page = await old[kind].list({ ...filter, limit: 1, after: page.next })) {
      add(`${kind}.list`, { ...filter, after: page.next });
    }
  };
  const skus = (await old.items.list()).items.map(({ sku }) => sku);
  const { reservations } = await old.reservations.list({});
  const payments = ["pay-second", ...reservations.flatMap(({ paymentId }) => paymentId ?? [])];
  const filters = [
    {},
    ...STATUSES.map((status) => ({ status })),
    ...skus.map((sku) => ({ sku })),
    ...payments.map((paymentId) => ({ paymentId })),
    ...reservations.flatMap(({ userId, idempotencyKey }) => [{ userId }, { idempotencyKey }]),
  ];
  for (const filter of filters) await addPages("reservations", filter);
  for (const kind of ["items", "events"]) await addPages(kind, {});
  for (const id of Object.values(ids)) add("reservations.get", id);
  for (const sku of skus) for (const method of ["get", "audit"]) add(`items.${method}`, sku);
  if (ref === SECOND) {
    for (const id of Object.values(ids)) add("reservations.history", id);
    for (const text of [...payments, "paid", "key archived", ids.held]) add("reservations.find", text);
    for (const method of ["units", "availability"]) add(`items.${method}`, "hall");
    add("reservations.toPayBack");
  }
  // The hold that is past its deadline would end if it were retried.
  for (const [index, retry] of retries.slice(0, -1).entries()) reads[`retry ${index}`] = retry;
  for (const user of ["held", "paid"]) {
    reads[`limit of ${user}`] = (gateway) =>
      gateway.reserve(order("floor", user, { idempotencyKey: "2", quantity: 2 }));
  }
  return reads;
}

async function answersOf(gateway, reads) {
  const answers = {};
  for (const [label, read] of Object.entries(reads)) answers[label] = await read(gateway);
  // Words for people may improve.
  return JSON.parse(JSON.stringify(answers, (field, value) => (field === "message" ? undefined : value)));
}

/** Ends the connection after each statement that it has not sent before, and runs again. Yields that statement. */
async function* migrateWithStops({ urls, name }) {
  const sent = new Set();
  for (;;) {
    let stoppedAfter = null;
    const stopping = (session) => ({
      async one(query) {
        const result = await session.one(query);
        if (sent.has(query.sql)) return result;
        sent.add(query.sql);
        stoppedAfter = query.sql;
        throw new Error("Stopped.");
      },
    });
    const pool = new ConnectionPool(toDriverOptions(urls.mysql), 1);
    try {
      const patience = { forMs: 0, warn() {} };
      return await pool.use(60_000, (session) => applyMigrations(stopping(session), name, IN_SMALL_CHUNKS, patience));
    } catch (error) {
      if (stoppedAfter === null) throw error;
    } finally {
      await pool.close();
    }
    yield stoppedAfter;
  }
}

test.each([FIRST, SECOND])(
  "what %s stored reads the same after an upgrade that stops at every statement",
  async (ref) => {
    const filled = await filledBy(ref);
    const { database, old, ids } = filled;
    const reads = await readsOf(ref, filled);
    const before = await answersOf(old, reads);
    expect(before["limit of paid"]).toMatchObject({ code: "limit_reached", used: 2 });
    const moves = [
      () => old.reserve(order("floor", "late")),
      () => old.confirm(ids.held),
      () => old.release(ids.held),
      () => old.refund(ids.paid, { idempotencyKey: "rest", all: true }),
      () => old.items.adjust("floor", { idempotencyKey: "more", delta: 5 }),
      () => old.items.create({ sku: "new", stock: 1 }),
    ];

    const stops = [];
    for await (const statement of migrateWithStops(database)) {
      stops.push(statement);
      if (!stops.includes(MIGRATIONS[12].statements[0]) || statement.includes("sg_migrations")) continue;
      const outcomes = await Promise.allSettled(moves.map((move) => move()));
      expect(
        outcomes.filter(({ status }) => status === "fulfilled"),
        statement,
      ).toEqual([]);
    }
    expect(stops).toContain(MIGRATIONS[12].statements[0]);
    const chunks = stops.filter((statement) => statement.includes("AS sale SET `lines`"));
    expect(chunks).toHaveLength(Math.floor(Object.keys(ids).length / 3) + 1);
    expect(await migrate(database.urls)).toEqual({ applied: 0 });

    const gateway = await open(createGateway, database);
    expect(await answersOf(gateway, reads)).toMatchObject(before);
    await open(createGateway, database, true);
    await expect.poll(async () => (await gateway.reservations.get(ids.lapsing)).status).toBe("expired");
    expect(await gateway.confirm(ids.held)).toMatchObject({ reservation: { status: "confirmed" } });
    expect(await gateway.items.audit("venue")).toEqual({ ok: true, problems: [] });
  },
);
