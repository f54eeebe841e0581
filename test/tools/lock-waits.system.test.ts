import { beforeAll, expect, test } from "vitest";
import { hideValues } from "../../src/tools/common/sql-tokens.js";
import { reportLocks } from "../../src/tools/lock-waits/lock-report.js";
import { findLockWaits } from "../../src/tools/lock-waits/lock-waits.js";
import { envOf, runCli, startCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { emptyDatabase, order, times, useWorld } from "../support/world.js";
import { clientOn, inTransaction, poolOn } from "./shop.js";

const world = useWorld();
beforeAll(async () => {
  await world.sql("create table wallets (id int primary key, owner varchar(40) unique, balance int) charset utf8mb4");
  await world.sql("insert into wallets values (1, 'ann', 0), (2, 'bo', 0)");
});

const begin = (...statements) => inTransaction(world.urls.mysql, ...statements);
const lockWallet = (id) => `select balance from wallets where id = ${id} for update`;
const report = () => reportLocks(poolOn(world.urls.mysql), { database: world.name });

/** InnoDB refreshes its list of transactions only after 100 ms in which nobody has read it. */
function expectWaits(expected, database = world.name) {
  const pool = poolOn(world.urls.mysql);
  const read = async () => (await findLockWaits(pool, { database })).waits;
  const inOrder = async () => (await read()).sort((a, b) => a.waiter.connectionId - b.waiter.connectionId);
  return expect.poll(inOrder, { interval: 150 }).toMatchObject(expected);
}

test("a chain names each waiter, its blocker, the table, the index and the statement", async () => {
  const head = await begin(lockWallet(1));
  const middle = await begin("update wallets set balance = 5 where owner = 'bo'");
  const last = await begin();
  await middle.block(lockWallet(1), world.sql);
  await last.block("delete from wallets where owner = 'bo'", world.sql);
  await expectWaits([
    {
      waiter: { connectionId: middle.id, statement: "select balance from wallets where id = ? for update" },
      blocker: { connectionId: head.id, idle: true, statement: expect.stringContaining("for update") },
      chain: [head.id],
      kind: "row",
      table: "wallets",
      index: "PRIMARY",
    },
    { waiter: { connectionId: last.id }, blocker: { idle: false }, chain: [middle.id, head.id], index: "owner" },
  ]);
  await expectWaits([], (await emptyDatabase()).name);
});

test("a queue waits for the holder, even of a row that it has only inserted", async () => {
  const holder = await begin("insert into wallets values (7, 'new', 0)");
  for (const _waiter of [1, 2, 3]) await (await begin()).block(lockWallet(7), world.sql);
  await expectWaits(times(3, () => ({ blocker: { connectionId: holder.id }, chain: [holder.id] })));
});

test("a schema change that holds everybody up leads back to the transaction in its way", async () => {
  const reader = await begin("select * from wallets");
  const [alter, buyer] = [await clientOn(world.urls.mysql), await begin()];
  await alter.block("alter table wallets add note int", world.sql);
  await buyer.block(lockWallet(1), world.sql);
  await expectWaits([
    { kind: "metadata", table: "wallets", chain: [reader.id] },
    { kind: "metadata", waiter: { connectionId: buyer.id }, chain: [alter.id, reader.id] },
  ]);
});

test("a wait in GET_LOCK leads to its holder, and the lock's name is shown only with values", async () => {
  const take = `select get_lock('s3cret ${world.name}', 30)`;
  const [holder, waiter] = [await clientOn(world.urls.mysql, take), await clientOn(world.urls.mysql)];
  await waiter.block(take, world.sql);
  await expectWaits([
    {
      kind: "metadata",
      object: "user level lock",
      table: null,
      waiter: { connectionId: waiter.id },
      chain: [holder.id],
    },
  ]);
  const { waits } = await findLockWaits(poolOn(world.urls.mysql), { database: world.name, showValues: true });
  expect(waits[0].object).toBe(`user level lock s3cret ${world.name}`);
});

test("a blocker that idles after a prepared statement shows its text", async () => {
  const [byProtocol, bySql] = [await begin(), await begin(`prepare p from '${lockWallet(2)}'`, "execute p")];
  await byProtocol.connection.execute("select owner from wallets where id = ?", [2]);
  await byProtocol.connection.execute(lockWallet("?"), [1]);
  for (const id of [1, 2]) await (await begin()).block(lockWallet(id), world.sql);
  await expectWaits(
    [byProtocol, bySql].map(({ id }) => ({ blocker: { connectionId: id, idle: true, statement: lockWallet("?") } })),
  );
});

test("where the times fit several prepared statements, all are listed and none is picked", async () => {
  const holder = await begin();
  const texts = ["select sleep(?)", "select sleep(?) from wallets where id = 1 for update"];
  for (const text of texts) for (const seconds of [0, 0.2]) await holder.connection.execute(text, [seconds]);
  await holder.connection.execute(texts[1], [0.1]);
  await (await begin()).block(lockWallet(1), world.sql);
  await expectWaits([{ blocker: { statement: null, candidates: expect.arrayContaining(texts.map(hideValues)) } }]);
});

test("a buyer's wait for a shard shows, with its time, and the transaction only once it is a second old", async () => {
  const sku = await world.item(5);
  const startedAt = performance.now();
  const holder = await begin(
    `select 1 from sg_shards where item_id = ${await world.idOf(sku)} and shard = 0 for update`,
    // MySQL reads each transaction's age at a slightly different moment, so near twins may come in either order.
    "do sleep(0.25)",
  );
  const waiter = await begin(lockWallet(1));
  await waiter.block("update sg_shards set demand = 0", world.sql);
  const ours = ({ transactions }) => transactions.filter((each) => [holder.id, waiter.id].includes(each.connectionId));
  const early = ours(await report());
  if (performance.now() - startedAt < 1000) expect(early).toEqual([]);

  await expect.poll(async () => (await report()).waits[0].waitedMs, { interval: 300 }).toBeGreaterThan(1000);
  const later = await report();
  const [waits, transactions] = [later.waits, ours(later)];
  expect(waits[0].waitedMs).toBeLessThan(performance.now() - startedAt);
  expect(transactions.map(({ connectionId }) => connectionId)).toEqual([holder.id, waiter.id]);
  expect(transactions[0]).toMatchObject({ idle: true, rowsLocked: 1, rowsChanged: 0 });

  const sale = world.gateway.reserve(order(sku, 1));
  await expectWaits(times(2, () => ({ table: "sg_shards", index: "PRIMARY", chain: [holder.id] })));
  for (const client of [holder, waiter]) await client.run("rollback");
  expect(await sale).toMatchObject({ ok: true });
});

test.each([
  ["set a = 'p;''w', b = \"q\\\"\", c = x'ff', d = 0xff, e = 1.5e3", "set a = ?, b = ?, c = x?, d = ?, e = ?"],
  ["select `t1`.c2 /* token=abc */ from t1 -- key\n where k = 4111 # pin", "select `t1`.c2 from t1 where k = ?"],
  ["select 1 #{token abc}", "select ? ?"],
  ["update users set token = 'cut off at the lim", "update users set token = ?"],
  ["update users set token = 'it''s cut", "update users set token = ?"],
])("values and comments are hidden: %s", (statement, shown) => {
  expect(hideValues(statement)).toBe(shown);
});

test("the command hides values unless asked, and never passes on a terminal escape", async () => {
  const holder = await begin(lockWallet(1));
  const waiter = await begin();
  await waiter.block("update wallets `\x1b[2J\x9b` set owner = 's3cret\x07\u202e' where id = 1", world.sql);
  const [plain, shown, json] = await Promise.all(
    [[], ["--show-values"], ["--show-values", "--json"]].map((flags) => runCli(["locks", ...flags], envOf(world.urls))),
  );
  expect(plain.stdout).toMatch(
    new RegExp(`${waiter.id} -> ${holder.id} .* for ${world.name}.wallets \\(index PRIMARY\\): update`),
  );
  expect(plain.stdout).not.toContain("s3cret");
  expect(shown.stdout).toContain("s3cret");
  expect(JSON.parse(json.stdout).waits[0].waiter.statement).toContain("s3cret\x07");
  for (const { code, stdout } of [plain, shown, json]) {
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(code).toBe(0);
  }
});

test("--watch refreshes, outlasts an outage, and ends on Ctrl-C", async () => {
  const proxy = await startProxy(world.urls.mysql);
  const watch = startCli(["locks", "--watch", "0.2", "--json"], { MYSQL_URL: proxy.url });
  await watch.waitFor(/"waits":\[\]/);
  proxy.become("refusing");
  await expect.poll(() => watch.output.stderr).toContain("MySQL");
  await begin(lockWallet(2));
  await (await begin()).block(lockWallet(2), world.sql);
  proxy.become("open");
  await watch.waitFor(/"table":"wallets"/);
  watch.child.kill("SIGINT");
  expect((await watch.ended).code).toBe(0);
});

test("--watch ends quietly once its reader has gone", async () => {
  const watch = startCli(["locks", "--watch", "0.2"], { MYSQL_URL: world.urls.mysql });
  await watch.waitFor(/Waiting now/);
  watch.child.stdout.destroy();
  expect(await watch.ended).toMatchObject({ code: 0, stderr: "" });
});
