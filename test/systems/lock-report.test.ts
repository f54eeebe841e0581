import { beforeAll, describe, expect, test } from "vitest";
import { reportLocks } from "../../src/diagnostics/lock-report.js";
import { findLockWaits } from "../../src/diagnostics/lock-waits.js";
import { reviewSql } from "../../src/diagnostics/review-sql.js";
import { clientOn, countTo, inTransaction, poolOn } from "../diagnostics/shop.js";
import { runCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { times, together } from "../support/world.js";
import { useOwnServers } from "./diagnosed-servers.js";

const own = useOwnServers();
beforeAll(async () => {
  await own.sql("create table wallets (id int primary key, owner varchar(20), balance int)");
  await own.sql("insert into wallets values (10, 'ann', 0), (20, 'bo', 0), (30, 'cy', 0)");
});

const begin = (...statements) => inTransaction(own.urls.mysql, ...statements);
const report = (url = own.urls.mysql, database = "stockgate") => reportLocks(poolOn(url), { database });
const lock = (id, mode = "update") => `select balance from wallets where id = ${id} for ${mode}`;

test("a quiet server has nothing to show", async () => {
  const { code, stdout } = await runCli(["locks"], { MYSQL_URL: own.urls.mysql });
  expect(stdout.match(/^ {2}None\.$/gm)).toHaveLength(4);
  expect(code).toBe(0);
});

describe("the last deadlock", () => {
  const pay = "update wallets set balance = 1 where id = 10";
  const open = (id) => `insert into wallets values (${id}, 's3cret', 0)`;

  test.each([
    ["crossed_order", [lock(10), lock(20)], [lock(20), lock(10)], /^an exclusive lock on a row in stockgate.wallets/],
    ["gap_lock", [lock(15), open(15)], [lock(16), open(16)], /^an exclusive lock on a gap/],
    ["gap_lock", [lock(98), open(98)], [lock(99), open(99)], /^an exclusive lock on a gap/],
    ["share_upgrade", [lock(10, "share"), pay], [lock(10, "share"), pay], /^a share lock on a row/],
    [
      "missing_index",
      [lock(10), "update wallets set balance = 2 where owner = 'ann'"],
      [lock(30), "select id from wallets\nwhere `owner` = 'cy' order by id for update"],
      /^an exclusive lock/,
    ],
  ])("%s (%#)", async (kind, first, second, held) => {
    const [one, two] = [await begin(first[0]), await begin(second[0])];
    const { outcome } = await one.block(first[1], own.sql);
    const outcomes = await Promise.all([outcome, two.run(second[1]).catch((error) => error.code)]);
    const victim = [one, two][outcomes.indexOf("ER_LOCK_DEADLOCK")];

    const { deadlock } = await report();
    expect(deadlock.kind).toBe(kind);
    expect(deadlock.transactions.map(({ connectionId }) => connectionId).sort()).toEqual([one.id, two.id].sort());
    expect(deadlock.transactions.filter(({ rolledBack }) => rolledBack)).toMatchObject([{ connectionId: victim.id }]);
    expect(deadlock.transactions[0].held).toMatch(held);
    expect(JSON.stringify(deadlock)).not.toMatch(/s3cret|'ann'/);
  });

  test("is printed in plain words, and only for its own database unless all are asked for", async () => {
    await own.sql("create database elsewhere");
    const env = { MYSQL_URL: own.urls.mysql.replace(/stockgate$/, "elsewhere") };
    expect((await runCli(["locks"], env)).stdout).toMatch(/Last deadlock\n {2}None/);
    const { stdout } = await runCli(["locks", "--all-databases"], env);
    expect(stdout).toMatch(
      /Likely kind: missing index.*held an exclusive lock.*MySQL rolled it back.*Fix: Add an index/s,
    );
  });
});

test("the ten slowest FOR UPDATE statements, prepared ones too", async () => {
  await own.sql("truncate performance_schema.events_statements_summary_by_digest");
  const client = await clientOn(own.urls.mysql, ...times(12, (n) => `select id as c${n} from wallets for update`));
  await client.run("select sleep(0.4), 's3cret' from wallets where id = 10 for update");
  await client.connection.execute("select sleep(0.2), 's3cret' from wallets where id = ? for update", [10]);
  await client.run("select sleep(0.5)");
  const { slowest } = await report();
  expect(slowest).toHaveLength(10);
  expect(slowest.slice(0, 2)).toMatchObject([
    { statement: expect.stringMatching(/^SELECT `sleep`.*FOR UPDATE$/), calls: 1 },
    { statement: "select sleep(?), ? from wallets where id = ? for update", calls: 1 },
  ]);
  expect(slowest[0].maxMs).toBeGreaterThanOrEqual(390);
  expect((await report(own.urls.mysql, "mysql")).slowest).toEqual([]);
});

test("a statement counts as one, however many rows its VALUES lists", async () => {
  await own.sql("truncate performance_schema.events_statements_summary_by_digest");
  const lockRows = (count) => `select id from (values ${times(count, (n) => `row(${n}, 0)`)}) as wanted (id, n)
    join wallets using (id) for update`;
  await clientOn(own.urls.mysql, ...[1, 2, 3].map(lockRows));
  const { slowest } = await report();
  expect(slowest.filter(({ statement }) => statement.includes("wanted"))).toMatchObject([
    { calls: 3, meanMs: expect.any(Number), maxMs: expect.any(Number) },
  ]);
});

test("times are right on a server that is not in UTC, and without MySQL's transaction timer", async () => {
  await own.sql("update performance_schema.setup_instruments set timed = 'NO' where name = 'transaction'");
  const startedAt = performance.now();
  await begin(lock(10));
  await (await begin()).block(lock(10), own.sql);
  const pool = poolOn(own.urls.mysql);
  const read = () => reportLocks(pool, { database: null });
  await expect.poll(async () => (await read()).transactions, { interval: 300 }).toHaveLength(2);
  const { waits, transactions } = await read();
  for (const ms of [waits[0].waitedMs, transactions[0].openMs]) {
    expect(ms).toBeGreaterThan(500);
    expect(ms).toBeLessThan(performance.now() - startedAt);
  }
  await own.sql("update performance_schema.setup_instruments set timed = 'YES' where name = 'transaction'");
});

test("each missing grant is named, and what can be read still is", async () => {
  const [process, schema] = ["PROCESS ON *.*", "SELECT ON performance_schema.*"];
  const naming = (grant) => expect.stringContaining(`GRANT ${grant}`);
  const unreadableBy = async (...grants) =>
    (await report(await own.userWith("select on stockgate.*", ...grants))).unreadable;
  expect(await unreadableBy(schema)).toEqual({
    waits: naming(process),
    transactions: naming(process),
    deadlock: naming(process),
  });
  expect(await unreadableBy(process)).toEqual({
    waits: naming(schema),
    transactions: naming(schema),
    slowest: naming(schema),
  });
  expect(await unreadableBy(process, schema)).toEqual({});

  const { code, stdout } = await runCli(["locks"], { MYSQL_URL: await own.userWith("select on stockgate.*") });
  expect(stdout).toMatch(/Waiting now\n {2}Cannot be read.*GRANT/);
  expect(code).toBe(1);
});

test("review-sql needs only SELECT, and works on a read-only server", async () => {
  const [reader, writer] = [await own.userWith("select on stockgate.*"), await own.userWith("insert on stockgate.*")];
  const review = async (url) => (await reviewSql(poolOn(url), "delete from wallets where id = 10")).statements;
  expect(await review(writer)).toMatchObject([{ status: "not_reviewed", reason: expect.stringContaining("SELECT") }]);
  await own.sql("set global read_only = 1");
  expect(await review(reader).finally(() => own.sql("set global read_only = 0"))).toMatchObject([{ status: "ok" }]);
});

describe("on a busy server", () => {
  const HELD_ROWS = 50_000;

  /** InnoDB copies out each lock that a read of data_locks does not rule out by its index, and that takes the time. */
  async function locksListedBy(read) {
    const proxy = await startProxy(own.urls.mysql);
    const result = await read(poolOn(proxy.url));
    const statements = proxy.forget().flatMap((packet) => /select [^;]*\.data_locks\b.*/s.exec(packet) ?? []);
    const client = await clientOn(own.urls.mysql, "flush status", ...statements);
    const counts = await client.run("show session status like 'Handler_read%next'");
    return { ...result, listed: counts.reduce((sum, { Value }) => sum + Number(Value), 0) };
  }

  test("the locks of a huge scan are never listed, whether it blocks or waits", async () => {
    await own.sql(`create table big (n int primary key) ${countTo(HELD_ROWS)}`);
    const scan = await begin("select sum(n) from big for update");
    await begin(lock(10));
    await (await begin()).block("delete from big where n = 7", own.sql);
    await scan.block(lock(10), own.sql);
    const { waits, listed } = await locksListedBy((pool) => findLockWaits(pool, { database: "stockgate" }));
    expect(waits.map(({ table, chain }) => [table, chain.length])).toEqual([
      ["big", 2],
      [null, 1],
    ]);
    expect(listed).toBeGreaterThan(0);
    expect(listed).toBeLessThan(HELD_ROWS / 100);
  });

  test.each([50, 300])(
    "each of a queue of %i leads to the holder, and the queue hides no other wait",
    async (count) => {
      const [holder, other] = [await begin(lock(20)), await begin(lock(30))];
      await (await begin()).block(lock(30), own.sql);
      await together(count, async () => void (await begin()).run(lock(20)).catch(() => {}));
      const queued = "show global status like 'Innodb_row_lock_current_waits'";
      await expect.poll(async () => Number((await own.sql(queued))[0].Value)).toBe(count + 1);
      const pool = poolOn(own.urls.mysql);
      const read = async () => {
        const { waits, truncated } = await findLockWaits(pool, { database: "stockgate" });
        return { truncated, waits: waits.map(({ table, chain }) => `${table} ${chain}`).sort() };
      };
      const waits = [...times(count, () => `wallets ${holder.id}`), `wallets ${other.id}`].sort();
      await expect.poll(read, { interval: 200 }).toEqual({ truncated: false, waits });
    },
  );
});
