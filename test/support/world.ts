import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, expect, inject, onTestFinished } from "vitest";
import { createGateway } from "../../src/index.js";
import { SERVER_RUN } from "../../src/platform/mysql/presence.js";
import { Keys } from "../../src/platform/redis/keys.js";
import { totalDigest } from "./digests.js";
import { startProxy } from "./proxy.js";
import { quickMigrate } from "./quick-migrate.js";
import { createScratchDatabase } from "./scratch-database.js";

export const silentLogger = { info() {}, warn() {}, error() {} };

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
export const together = (count, make) => Promise.all(times(count, make));
export const outcomeOf = (result) => (result.ok ? "won" : result.code);

export function tally(results) {
  const counts = {};
  for (const outcome of results.map(outcomeOf)) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
}

/** One unit, a fresh key and a generous wait, unless `more` says otherwise. */
export function order(sku, userId, { quantity = 1, ...more } = {}) {
  return { userId, idempotencyKey: randomUUID(), lines: [{ sku, quantity }], waitMs: 30_000, ...more };
}

export const cart = (...skus) => ({ lines: skus.map((sku) => ({ sku, quantity: 1 })) });

/** An empty database for one test. */
export async function emptyDatabase() {
  const database = await createScratchDatabase(inject("servers"));
  onTestFinished(database.drop);
  return database;
}

/** The `digest` of a user's totals in `sg_keys`, as SQL. */
export const digestOf = (userId) => totalDigest(`'${userId}'`);

/** True in SQL of the reservations whose first line is of the item with the id `?`. */
export const IS_OF_ITEM = "json_extract(`lines`, '$[0].itemId') = ?";

/** The statement that notes the deadlines of these holds. */
export const deadlineNotes = (where, prefix = "") =>
  `insert ignore into ${prefix}sg_notes select distinct 2, timestampdiff(microsecond, '1970-01-01', expires_at) div 1000, left(id, 10)
    from ${prefix}sg_reservations where status = 'held' and ${where}`;

/** A migrated database for one test file, and ways to look at it and disturb it from outside. */
export function useWorld() {
  let itemCount = 0;
  const world = {
    /** A gateway for this test only. It runs no jobs unless asked to. */
    async open(options = {}) {
      const gateway = await createGateway({ ...world.urls, jobs: false, logger: silentLogger, ...options });
      onTestFinished(() => gateway.close());
      return gateway;
    },

    /** The same, behind a proxy to "mysql" or "redis". */
    async openBehindProxy(server, options = {}) {
      const proxy = await startProxy(world.urls[server]);
      return { proxy, gateway: await world.open({ [server]: proxy.url, ...options }) };
    },

    async item(stock, settings = {}) {
      const sku = `item-${++itemCount}`;
      expect(await world.gateway.items.create({ sku, stock, ...settings })).toMatchObject({ ok: true });
      return sku;
    },

    /** Reserves, and returns the id. */
    async hold(sku, userId, more?) {
      const result = await world.gateway.reserve(order(sku, userId, more));
      expect(result).toMatchObject({ ok: true });
      return result.reservation.id;
    },

    async expectBooks(sku, figures) {
      expect(await world.gateway.items.get(sku)).toMatchObject(figures);
      expect(await world.gateway.items.audit(sku)).toEqual({ ok: true, problems: [] });
    },

    idOf: async (sku) => (await world.sql("select id from sg_items where live_sku = ?", [sku]))[0].id,
    statusOf: async (id) => (await world.gateway.reservations.get(id)).status,
    counterKey: async (sku) => world.keys.counter(await world.idOf(sku)),
    gateKey: async (sku, shard = 0) => world.keys.gate(await world.idOf(sku), shard),
    lineLength: async (sku) => world.redis.llen(world.keys.waiters(await world.idOf(sku))),

    async events() {
      const rows = await world.sql(
        "select cast(uncompress(events) as char) as events from sg_event_batches order by id",
      );
      return rows.flatMap((row) => JSON.parse(row.events));
    },

    async eventTypes(id) {
      const events = (await world.events()).filter((event) => event.reservationId === id);
      return events.map((event) => event.type.replace("reservation.", ""));
    },

    /** Moves a hold's deadline into the past. */
    async lapse(id) {
      const past = "utc_timestamp(3) - interval 1 second";
      await world.sql(`update sg_reservations set expires_at = ${past} where id = uuid_to_bin(?)`, [id]);
      await world.noteDeadlines(`id = uuid_to_bin('${id}')`);
    },

    /** After deadlines have been changed by hand, so that the sweep finds them. */
    noteDeadlines: (where = "true") => world.sql(deadlineNotes(where)),

    async expire(id) {
      await world.lapse(id);
      const sweeper = await world.open({ jobs: true, redis: null });
      await expect.poll(() => world.statusOf(id)).toBe("expired");
      await sweeper.close();
    },

    /** Runs a statement in a transaction of another client. Returns the function that rolls it back. */
    async holdOpen(statement, values) {
      const connection = await world.pool.getConnection();
      await connection.query("set transaction isolation level read committed");
      await connection.query("begin");
      await connection.query(statement, values);
      let ended = null;
      const end = () => {
        ended ??= connection.query("rollback").then(() => connection.release());
        return ended;
      };
      onTestFinished(end);
      return end;
    },

    async lockRows(sku, shard?) {
      const statement = `select 1 from sg_shards where item_id = ? ${shard === undefined ? "" : "and shard = ?"} for update`;
      return world.holdOpen(statement, [await world.idOf(sku), shard]);
    },

    /** Resolves once this many transactions are waiting for a row in this database. */
    async rowWaiters(count = 1) {
      const statement = `select count(distinct engine_transaction_id) as waiting from performance_schema.data_locks
        where object_schema = database() and lock_status = 'WAITING'`;
      await expect.poll(async () => (await world.sql(statement))[0].waiting).toBeGreaterThanOrEqual(count);
    },

    /** Starts the calls while the rows are locked, and frees them once all are waiting, so that they truly race. */
    async race(sku, ...starts) {
      const unlock = await world.lockRows(sku);
      const results = Promise.all(starts.map((start) => start()));
      await world.rowWaiters(starts.length);
      await unlock();
      return results;
    },
  };

  beforeAll(async () => {
    Object.assign(world, await createScratchDatabase(inject("servers")));
    await quickMigrate(world);
    const [installation] = await world.sql(`select id, ${SERVER_RUN} as run from sg_installation`);
    world.keys = new Keys(world.urls.redis, installation.id, installation.run);
    world.gateway = await createGateway({ ...world.urls, jobs: false, logger: silentLogger });
  });
  afterAll(async () => {
    await world.gateway?.close();
    await world.drop?.();
  });
  return world;
}
