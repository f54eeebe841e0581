import { expect, onTestFinished, test } from "vitest";
import { MIGRATIONS } from "../../../src/gateway/migrations.js";
import { migrate } from "../../../src/index.js";
import { ConnectionPool } from "../../../src/platform/mysql/connection-pool.js";
import { applyMigrations } from "../../../src/platform/mysql/migrator.js";
import { toDriverOptions } from "../../../src/platform/mysql/target.js";
import { signal, startProxy } from "../../support/proxy.js";
import { order, silentLogger, useWorld } from "../../support/world.js";

const world = useWorld();

/** As a dump does. */
async function openReader(table) {
  const connection = await world.pool.getConnection();
  onTestFinished(() => connection.destroy());
  await connection.query("start transaction with consistent snapshot");
  await connection.query("select count(*) from ??", [table]);
  return { id: connection.threadId, end: () => connection.query("commit") };
}

async function addColumn(id, patience, url = world.urls.mysql) {
  const statements = [`ALTER TABLE \`sg_shards\` ADD \`extra${id}\` int`];
  const pool = new ConnectionPool(toDriverOptions(url), 1);
  const migrating = pool.use(60_000, (session) =>
    applyMigrations(session, world.name, [{ id, hash: "", statements }], patience),
  );
  return migrating.finally(() => pool.close());
}

test("sales go on while a migration waits for a reader, which it names", async () => {
  const sku = await world.item(1_000_000);
  const reader = await openReader("sg_shards");
  const proxy = await startProxy(world.urls.mysql);
  const warnings = [];
  const migrating = addColumn(1, { forMs: 60_000, warn: (message) => warnings.push(message) }, proxy.url);
  for (let user = 0; proxy.count(/metadata_locks/) < 3; user++) {
    expect(await world.gateway.reserve(order(sku, user, { waitMs: undefined }))).toMatchObject({ ok: true });
  }
  expect(warnings).toEqual([
    expect.stringMatching(`sg_shards, which is held by connection ${reader.id} \\([^,]*\\)\\. `),
  ]);
  expect(proxy.count(/ALTER TABLE/)).toBe(1);
  await reader.end();
  expect(await migrating).toBe(1);
});

test("in the end it gives up, names the reader, and the next run finishes", async () => {
  const reader = await openReader("sg_shards");
  const patience = { forMs: 0, warn() {} };
  await expect(addColumn(2, patience)).rejects.toMatchObject({
    code: "busy",
    message: expect.stringContaining(`connection ${reader.id} `),
  });
  await reader.end();
  expect(await addColumn(2, patience)).toBe(1);
});

test("with no sight of performance_schema, migrate logs how to get it, and tries again", async () => {
  // As a kill during this migration's last statement, an ALTER, leaves it.
  await world.sql("update sg_migrations set finished = started - 1 where id = ?", [MIGRATIONS[11].id]);
  const proxy = await startProxy(world.urls.mysql);
  proxy.rewrite((text) => text.replace("metadata_locks", "not_to_be_seen"));
  const blocker = await world.pool.getConnection();
  onTestFinished(() => blocker.destroy());
  await blocker.query("lock tables sg_unit_owners write");
  const warned = signal();
  const logger = { ...silentLogger, warn: (_details, message) => warned.fire(message) };
  const migrating = migrate({ mysql: proxy.url, logger });
  expect(await warned.fired).toMatch(/sg_unit_owners.*SELECT on performance_schema/);
  await blocker.query("unlock tables");
  expect(await migrating).toEqual({ applied: 1 });
});
