import { beforeAll, describe, expect, test } from "vitest";
import { reportLocks } from "../../src/tools/lock-waits/lock-report.js";
import { findLockWaits } from "../../src/tools/lock-waits/lock-waits.js";
import { reviewSql } from "../../src/tools/sql-review/review-sql.js";
import { runCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { times, together } from "../support/world.js";
import { useOwnServers } from "./diagnosed-servers.js";
import { clientOn, countTo, inTransaction, poolOn } from "./shop.js";

const own = useOwnServers();
beforeAll(async () => {
  await own.sql("create table wallets (id int primary key, owner varchar(20), balance int)");
  await own.sql("insert into wallets values (10, 'ann', 0), (20, 'bo', 0), (30, 'cy', 0)");
  await own.sql("create table coupons (id int primary key auto_increment, code varchar(20) unique, uses int)");
  await own.sql("insert into coupons values (1, '10001', 0), (5, '10005', 0), (9, '10009', 0)");
});

const begin = (...statements) => inTransaction(own.urls.mysql, ...statements);
const report = (url = own.urls.mysql, database = "stockgate") => reportLocks(poolOn(url), { database });
const lock = (id, mode = "update") => `select balance from wallets where id = ${id} for ${mode}`;

test("a quiet server has nothing to show", async () => {
  const { code, stdout } = await runCli(["locks"], { MYSQL_URL: own.urls.mysql });
  expect(stdout.match(/^ {2}None.*?\./gm)).toEqual(["  None.", "  None.", "  None.", "  None on record."]);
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

  const inReadCommitted = (...statements) =>
    clientOn(own.urls.mysql, "set transaction isolation level read committed", "begin", ...statements);
  const failureOf = (running) => running.catch((error) => error.code);
  const use = (condition) => `update coupons set uses = uses + 1 where ${condition}`;

  /** Each runs its first statement and then its second. Returns the report of the deadlock that this must cause. */
  async function cross(first, second, start = begin) {
    const [one, two] = [await start(first[0]), await start(second[0])];
    const { outcome } = await one.block(first[1], own.sql);
    expect(await Promise.all([outcome, failureOf(two.run(second[1]))])).toContain("ER_LOCK_DEADLOCK");
    return (await report()).deadlock;
  }

  test.each([
    "insert into coupons (code) values ('10003')",
    "insert into coupons values (3, '10003', 0)",
    "insert into coupons set code = '10003' on duplicate key update uses = 1",
  ])("three of `%s` in READ COMMITTED are a duplicate key", async (insert) => {
    const first = await inReadCommitted(insert);
    const waiters = [];
    for (const _other of [2, 3]) waiters.push(await (await inReadCommitted()).block(insert, own.sql));
    await first.run("rollback");
    expect(await Promise.all(waiters.map(({ outcome }) => outcome))).toContain("ER_LOCK_DEADLOCK");
    const { kind, remedy } = (await report()).deadlock;
    expect([kind, remedy]).toEqual(["duplicate_key", expect.stringMatching(/^Retry/)]);
  });

  test("inserts that wait for each other's new rows are a duplicate key", async () => {
    expect(await cross([open(11), open(12)], [open(12), open(11)])).toMatchObject({ kind: "duplicate_key" });
  });

  test("a side whose share lock is only waited for is not said to hold it", async () => {
    const holder = await begin(lock(20));
    const reader = await begin();
    const { outcome } = await reader.block("select id from wallets where id > 10 for share", own.sql);
    expect(await Promise.all([outcome, failureOf(holder.run(open(15)))])).toContain("ER_LOCK_DEADLOCK");
    const { transactions } = (await report()).deadlock;
    expect(transactions.find(({ connectionId }) => connectionId === reader.id)).toMatchObject({
      held: "nothing that the other wanted",
      wanted: expect.stringMatching(/^a share lock/),
      wasQueuedAhead: true,
    });
    const { stdout } = await runCli(["locks"], { MYSQL_URL: own.urls.mysql });
    expect(stdout).toContain(`Connection ${reader.id} waited for a share lock`);
  });

  test.each([
    ["code = 10005", "type_conversion", /code is a varchar and is compared with a number.*scanned coupons/],
    ["lower(code) = '10005'", "function_on_column", /code is inside lower\(\)/],
    ["id = 5 or uses = 7", "missing_index", /No index fits/],
  ])("a scan by `%s` is named for its cause", async (condition, kind, cause) => {
    const deadlock = await cross([use("id = 1"), use(condition)], [use("id = 9"), use(condition)]);
    expect(deadlock).toMatchObject({ kind, cause: expect.stringMatching(cause) });
  });

  test("the same statements with the value in quotes cross", async () => {
    const [one, nine] = [use("code = '10001'"), use("code = '10009'")];
    expect(await cross([one, nine], [nine, one], inReadCommitted)).toMatchObject({ kind: "crossed_order" });
  });

  test.each([
    ["an earlier range", ["select id from wallets where id < 15 for update", lock(30)], [lock(30), lock(10)]],
    ["share locks on a gap", [lock(15, "share"), open(15)], [lock(16, "share"), open(16)]],
  ])("has no kind when the report does not show one: %s", async (_, first, second) => {
    expect(await cross(first, second)).toMatchObject({ kind: "unknown" });
  });

  test("is printed in plain words, and only for its own database unless all are asked for", async () => {
    await cross([lock(10), "delete from wallets where owner = 'x'"], [lock(30), lock(10)]);
    await own.sql("create database elsewhere");
    const env = { MYSQL_URL: own.urls.mysql.replace(/stockgate$/, "elsewhere") };
    expect((await runCli(["locks"], env)).stdout).toMatch(/Last deadlock\n {2}None on record.*another database/);
    const { stdout } = await runCli(["locks", "--all-databases"], env);
    expect(stdout).toMatch(
      /Likely kind: missing index.*held an exclusive lock.*MySQL rolled it back.*Fix: Add an index/s,
    );
  });
});

describe("FLUSH TABLES WITH READ LOCK", () => {
  const waitsOf = async () => (await report()).waits.sort((a, b) => a.waiter.connectionId - b.waiter.connectionId);

  test("holds up a write and a commit, and both lead to it", async () => {
    const [committer, writer] = [await begin("update wallets set balance = 3 where id = 10"), await begin()];
    const backup = await clientOn(own.urls.mysql, "flush tables with read lock");
    await committer.block("commit", own.sql);
    await writer.block(lock(20), own.sql);
    const blocker = { connectionId: backup.id, statement: "flush tables with read lock" };
    expect(await waitsOf()).toMatchObject(["commit", "global"].map((object) => ({ object, blocker })));
    const { stdout } = await runCli(["locks"], { MYSQL_URL: own.urls.mysql });
    expect(stdout).toMatch(new RegExp(`${writer.id} -> ${backup.id} .* for a metadata lock \\(global\\)`));
  });

  test("waits for a long read, and the chain leads on to that", async () => {
    await clientOn(own.urls.mysql, "select get_lock('report', 0)");
    const [reader, backup, writer] = await together(3, () => clientOn(own.urls.mysql));
    await reader.block("select get_lock('report', 60) from wallets", own.sql);
    await backup.block("flush tables with read lock", own.sql);
    await writer.block(lock(20), own.sql);
    const waits = await waitsOf();
    const waitOf = ({ id }) => waits.find(({ waiter }) => waiter.connectionId === id);
    expect(waitOf(backup)).toMatchObject({ object: "table flush", blocker: { connectionId: reader.id } });
    expect(waitOf(writer).chain.slice(0, 2)).toEqual([backup.id, reader.id]);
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
  const files = [{ name: "close.sql", text: "delete from wallets where id = 10" }];
  const review = async (url) => (await reviewSql(poolOn(url), files)).statements;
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
