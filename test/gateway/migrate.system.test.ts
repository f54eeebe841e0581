import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { readMigrationFiles } from "drizzle-orm/migrator";
import { expect, test } from "vitest";
import { MIGRATIONS } from "../../src/gateway/migrations.js";
import { createGateway, migrate } from "../../src/index.js";
import { envOf, ROOT, runCli, startCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { emptyDatabase, together } from "../support/world.js";

const FILES = readdirSync(join(ROOT, "drizzle")).filter((name) => name.endsWith(".sql"));
const sqlOf = (file) => readFileSync(join(ROOT, "drizzle", file), "utf8");
const STATEMENTS = FILES.flatMap((file) => sqlOf(file).split("--> statement-breakpoint"));
const firstLineOf = (statement) => statement.trim().split("(")[0];

async function schemaOf({ sql }) {
  const tables = (await sql("show tables")).flatMap(Object.values);
  return Promise.all(tables.map(async (table) => (await sql("show create table ??", [table]))[0]["Create Table"]));
}

let reference = null;
async function referenceSchema() {
  if (reference) return reference;
  const database = await emptyDatabase();
  await migrate(database.urls);
  reference = await schemaOf(database);
  return reference;
}

test("released migrations are never edited", () => {
  const hashes = Object.fromEntries(
    FILES.map((file) => [file, createHash("sha256").update(sqlOf(file)).digest("hex")]),
  );
  expect(hashes).toMatchObject({
    "0000_initial.sql": "f1eb975ced94d1a49da43bc4c2da1732413219fa57786b27c2e9d1eac1eb1f8d",
    "0001_refunds_and_adjustments.sql": "0fe7750625de4b6fbc7588066da309d29d4e73363b3c5fcedb144ef0d5d500d1",
    "0002_locks.sql": "eca80dd79b005829a0c31bfbcb51d5c15b10d3937a3dd33a4bbf42208467daaf",
    "0003_rehearsals.sql": "0137d8101125d566a4c65ffc3dd819324df412b3bdf7cf110b795f09465b84e0",
  });
});

test("the migrations in the code, and the hashes that they store, are those of drizzle/", async () => {
  const files = readMigrationFiles({ migrationsFolder: join(ROOT, "drizzle") });
  const expected = files.map(({ folderMillis, hash, sql }) => ({ id: folderMillis, hash, statements: sql }));
  expect(MIGRATIONS, "Run `npm run migrations:generate`.").toEqual(expected);

  const { urls, sql } = await emptyDatabase();
  await migrate(urls);
  const stored = await sql("select id, hash from sg_migrations order by id");
  expect(stored).toEqual(expected.map(({ id, hash }) => ({ id, hash })));
});

test("processes that migrate at once apply each migration once between them", async () => {
  const database = await emptyDatabase();
  const proxy = await startProxy(database.urls.mysql);
  const midway = proxy.hold(/CREATE TABLE `sg_items`/);
  const first = runCli(["migrate", "--json"], { MYSQL_URL: proxy.url });
  const goOn = await midway;
  const others = together(2, () => runCli(["migrate", "--json"], envOf(database.urls)));
  const waiting =
    "select count(*) as n from performance_schema.processlist where db = database() and state = 'User lock'";
  await expect.poll(async () => (await database.sql(waiting))[0].n).toBe(2);
  goOn();
  const runs = [await first, ...(await others)];
  expect(runs.map(({ code, stdout }) => [code, JSON.parse(stdout).applied])).toEqual([
    [0, FILES.length],
    [0, 0],
    [0, 0],
  ]);
  expect(await schemaOf(database)).toEqual(await referenceSchema());
});

test.each(STATEMENTS.flatMap((statement) => ["cutBefore", "cutAfter"].map((cut) => [cut, firstLineOf(statement)])))(
  "the next run finishes a migration that was %s %s",
  async (cut, statement) => {
    const database = await emptyDatabase();
    const proxy = await startProxy(database.urls.mysql);
    void proxy[cut](new RegExp(statement));
    await expect(migrate({ mysql: proxy.url })).rejects.toMatchObject({ code: "unavailable" });
    await expect(createGateway(database.urls)).rejects.toMatchObject({ code: "not_migrated" });
    await migrate(database.urls);
    expect(await schemaOf(database)).toEqual(await referenceSchema());
  },
);

test("the next run finishes the work of a process that was killed", async () => {
  const database = await emptyDatabase();
  const proxy = await startProxy(database.urls.mysql);
  const midway = proxy.hold(/CREATE TABLE `sg_shards`/);
  const killed = startCli(["migrate"], { MYSQL_URL: proxy.url });
  (await midway)();
  killed.child.kill("SIGKILL");
  await killed.ended;
  expect(await runCli(["migrate"], envOf(database.urls))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Applied"),
  });
  expect(await schemaOf(database)).toEqual(await referenceSchema());
});

test("the library reports every step that is left to do", async () => {
  const { urls } = await emptyDatabase();
  const stopAtTen = ({ step }) => {
    if (step === 10) throw new Error("Stopped.");
  };
  await expect(migrate(urls, stopAtTen)).rejects.toThrow();
  const seen = [];
  await migrate(urls, (progress) => seen.push(progress));
  const steps = STATEMENTS.length - 9;
  expect(seen).toEqual(Array.from({ length: steps }, (_, done) => ({ step: done + 1, steps, rows: 0 })));
});

test("the command shows progress on standard error once it has run for a second", async () => {
  const database = await emptyDatabase();
  const proxy = await startProxy(database.urls.mysql);
  const starting = proxy.hold(/get_lock/);
  const run = runCli(["migrate", "--json"], { MYSQL_URL: proxy.url });
  setTimeout(await starting, 1000);
  const { stdout, stderr } = await run;
  expect(stderr).toContain(`Migrating: step 1 of ${STATEMENTS.length}.\n`);
  expect(JSON.parse(stdout)).toEqual({ applied: FILES.length });
});

test("it makes only InnoDB tables named sg_, and migrating again changes nothing", async () => {
  const database = await emptyDatabase();
  await migrate(database.urls);
  const installation = await database.sql("select * from sg_installation");
  expect(await migrate(database.urls)).toEqual({ applied: 0 });
  expect(await database.sql("select * from sg_installation")).toEqual(installation);
  for (const table of await schemaOf(database)) expect(table).toMatch(/^CREATE TABLE `sg_.*ENGINE=InnoDB/s);
});

test("a missing column is never taken for work that is done", async () => {
  const { urls, sql } = await emptyDatabase();
  await migrate(urls);
  await sql("alter table sg_unit_owners drop one_owner_each");
  await sql("alter table sg_unit_owners drop owners");
  // As a kill during the last statement leaves it.
  await sql("update sg_migrations set finished = started - 1 where id = ?", [MIGRATIONS[11].id]);
  await expect(migrate(urls)).rejects.toThrow("ER_BAD_FIELD_ERROR");
});

test("a table of the user's with one of our names is never taken for ours", async () => {
  const database = await emptyDatabase();
  await database.sql("create table sg_items (theirs int)");
  for (const _attempt of [1, 2]) await expect(migrate(database.urls)).rejects.toThrow(/sg_items.* clashes/);
  await database.sql("rename table sg_items to their_items");
  expect(await migrate(database.urls)).toEqual({ applied: FILES.length });
});
