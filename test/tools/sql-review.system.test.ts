import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { reviewSql } from "../../src/tools/sql-review/review-sql.js";
import { runCli, scratchFolder } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { verdictOf } from "./reviewed-shop.js";
import { clientOn, countTo, inTransaction, poolOn } from "./shop.js";

const ORDERS = `(id int primary key, code varchar(20) not null unique, email varchar(80), phone varchar(20) unique,
  user_id int, status varchar(10), total int, paid tinyint, created_at datetime,
  key by_user (user_id), key by_time (created_at), key by_paid (paid), key by_email ((lower(email)))) charset utf8mb4`;
const SIZES = { empty_orders: 0, tiny_orders: 3, orders: 3000 };

const shop = {};
beforeAll(async () => {
  Object.assign(shop, await createScratchDatabase(inject("servers")));
  for (const [table, size] of Object.entries(SIZES)) {
    await shop.sql(`create table ${table} ${ORDERS}`);
    if (size === 0) continue;
    await shop.sql(`insert into ${table} select n, concat('c', n), concat(n, '@x'), n, n div 3, 'new', n, 1,
      '2030-01-01' + interval n hour from (${countTo(size)}) as counted`);
    await shop.sql(`analyze table ${table}`);
  }
  await shop.sql("create table users (id int primary key, code varchar(20) charset latin1 unique, balance int)");
  await shop.sql("create table seats (hall int, seat int, taken int, primary key (hall, seat))");
  await shop.sql("create table pages (id int primary key, title varchar(50), body mediumtext)");
  await shop.sql("create table legacy (id int primary key) engine MyISAM");
  await shop.sql("create table trail (n int) engine MyISAM");
  await shop.sql("create view open_orders as select * from orders");
  await shop.sql(`create function mark() returns int deterministic begin insert into trail values (1); return 1; end`);
  await shop.sql("create function pick() returns int reads sql data return 1");
});
afterAll(() => shop.drop());

const review = (text, isolation = "repeatable read", url = shop.urls.mysql) =>
  reviewSql(poolOn(url), [{ name: "shop.sql", text }], isolation);
const verdicts = async (...args) => (await review(...args)).statements.map(verdictOf);

describe("the verdict is the same on an empty, a tiny and a large table", () => {
  test.each([
    ["select id from T where id = 2 for update", "ok"],
    ["select * from T where id = 999999 and status = 'new' for update nowait", "ok"],
    ["select id from T where code = ? for update skip locked", "ok"],
    ["select id from T where id = '2' and phone = 5 for update", "ok"],
    ["select id from T where id in (1, 2, 3) order by id for update", "ok"],
    ["select id from T where id = 1 or :id = id order by id for update", "ok"],
    ["update T set total = total - 1 where id = ? && total > 0", "ok"],
    ["delete from T where code = binary 'c1' and total mod 2 = 0", "ok"],
    ["select total from T where id = 1 for update into @total", "ok"],
    ["select o.id from users u join T o on o.id = u.balance where u.id = ? for update of u, o", "ok"],
    ["delete low_priority ignore from T where id = 1", "ok"],
    ["select id from T where total = 5", "no_locks"],
    ["select id from T where total = 5 order by id for update", "full_scan"],
    ["select id from T where id = 1 || total = 5 order by id for update", "full_scan"],
    ["select id from T where code like '%1' order by id limit 1 for update", "full_scan"],
    ["select id from T ignore index (code) where code = 'c1' limit 1 for update", "full_scan"],
    ["update T set total = 0", "full_scan no_order_by"],
    ["select 1 from users u left join T o on o.total = u.id where u.id = 1 order by o.id for update", "full_scan"],
    ["update users set balance = (select max(id) from T where total = users.id order by 1) where id = 1", "full_scan"],
    ["with due as (select id from T where total = 1 limit 1 for update) select * from due", "full_scan"],
    ["select id from T where user_id = 1 and status = 'new' order by id for update", "partial_index gap_lock"],
    ["select id from T where user_id = ? order by id for update", "gap_lock"],
    ["select id from T where id between 1 and 2 order by id for update", "gap_lock"],
    ["select id from T where created_at < timestampadd(day, -1, now()) limit 1 for update", "gap_lock"],
    ["select id from T where convert(code using latin1) = ? limit 1 for update", "function_on_column full_scan"],
    ["select id from T where phone is null order by id for update", "gap_lock"],
    ["select id from T where lower(email) = '1@x' order by id for update", "gap_lock"],
    ["select id from T order by id limit 1 for update skip locked", "gap_lock"],
    ["select id from T where date(created_at) = '2030-01-01' order by id for update", "function_on_column full_scan"],
    ["select id from T where id + 1 = 2 order by id for update", "function_on_column full_scan"],
    ["select id from T where id = pick() order by id for update", "function_on_column full_scan"],
    ["select id from T where phone = 2 order by id for update", "type_conversion full_scan"],
    ["select id from T where code = 'c1' collate utf8mb4_general_ci limit 1 for update", "type_conversion full_scan"],
    [
      "select 1 from T o join users u using (code) where o.id = 1 order by u.id for update",
      "type_conversion full_scan",
    ],
    ["select id from T where id in (2, 1) for update", "no_order_by"],
    ["select id from T where id in (2, 1) order by rand() for update", "no_order_by"],
    ["select coalesce(max(id), 0) + 1 as next from T for update", "gap_lock"],
    ["select max(total) from T for update", "full_scan"],
    ["select count(*) from T where user_id = 1 for update", "gap_lock"],
    ["select count(*) from T where id in (1, 2) group by status for update", "no_order_by"],
    ["select count(*) over () from T where id in (1, 2) for update", "no_order_by"],
    ["update users u, T o set u.balance = o.total, u.code = null where o.id = 1 and u.id = o.user_id", "ok"],
    ["update users u, T o set u.balance = 0 where u.id = 1 and o.total = u.id", "full_scan no_order_by"],
    ["delete from T where id in (?)", "no_order_by"],
    ["insert into users (id) select id from T where total = 1 order by id", "full_scan"],
  ])("%s: %s", async (statement, expected) => {
    const file = Object.keys(SIZES).map((table) => statement.replace(" T", ` ${table}`));
    expect(await verdicts(file.join(";"))).toEqual([expected, expected, expected]);
  });
});

test.each([
  ["select taken from seats where (hall, seat) in ((1, 2), (3, 4)) order by hall, seat for update", "ok"],
  ["select taken from seats where hall = 1 order by seat for update", "gap_lock"],
  ["select taken from seats where seat = 1 order by hall for update", "full_scan"],
  ["select id from legacy where id = 1 for update", "not_innodb"],
  ["insert into legacy values (1)", "not_innodb"],
  ["select * from pages where id = 1 for update", "select_star"],
  ["select title from pages where id = 1 for update", "ok"],
  [
    "select id from users where id = 1 union select id from seats join users where hall = 1 and seat = 1 and id = 2 for update",
    "ok",
  ],
])("%s: %s", async (statement, expected) => {
  expect(await verdicts(statement)).toEqual([expected]);
});

test("placeholders are read as drivers, mappers and MySQL's digests spell them", async () => {
  const ones = ["?", "?1", ":id", "$1", "%s", "%(id)s", "#{id}", "#{order.id,jdbcType=INTEGER}", "$".concat("{id}")];
  const file = [
    ...ones.map((one) => `select id from orders where id=${one} and total%2 = 0 for update`),
    ...["?", ":ids", "%s", "(...)"].map((list) => `select id from orders where id in ${list} order by id for update`),
    "update orders set ? where id = ?",
    "insert into users (id) values ?",
  ];
  expect(await verdicts(file.join(";\n"))).toEqual(file.map(() => "ok"));
  expect(await verdicts(file.join("\\G\n"))).toEqual(file.map(() => "ok"));
});

test.each([
  [
    "phone = 2 and status = 'x' order by id",
    "full_scan",
    "Rewrite the comparison as above, and the index phone serves it.",
  ],
  ["total = 1 and user_id = 1 order by id", "partial_index", "ALTER TABLE `orders` ADD INDEX (`user_id`, `total`);"],
  ["created_at < ? limit 100", "no_order_by", "Add ORDER BY created_at, id."],
  ["user_id = ?", "no_order_by", "Add ORDER BY id."],
  ["code in (?)", "no_order_by", "Add ORDER BY code."],
])("the remedy for `where %s` keeps to the index that there is", async (condition, rule, remedy) => {
  const [{ findings }] = (await review(`delete from orders where ${condition}`)).statements;
  expect(findings).toContainEqual(expect.objectContaining({ rule, remedy }));
});

test("EXPLAIN has the last word on a large table, and says when it passes over an index", async () => {
  const file = ["orders", "tiny_orders"].map(
    (table) => `select id from ${table} where paid = 1 order by total for update`,
  );
  const [large, tiny] = (await review(file.join(";"))).statements;
  expect(large.tables).toMatchObject([{ match: "scan", explain: { type: "ALL", decides: true } }]);
  expect(large.findings).toMatchObject([{ rule: "full_scan", remedy: expect.stringContaining("passes over by_paid") }]);
  expect(tiny.tables).toMatchObject([{ match: "non-unique", index: "by_paid", explain: { decides: false } }]);
});

test.each([
  ["total > 5 and status = 'x'", "full_scan", "(`status`, `total`)"],
  ["user_id = 5 and status = 'x'", "partial_index", "(`user_id`, `status`)"],
])("the index suggested for %s cures the finding", async (condition, rule, columns) => {
  await shop.sql(`create table ${rule} like orders`);
  const statement = `select id from ${rule} where ${condition} order by id for update`;
  const [{ findings }] = (await review(statement, "read committed")).statements;
  expect(findings).toMatchObject([{ rule, remedy: `ALTER TABLE \`${rule}\` ADD INDEX ${columns};` }]);
  await shop.sql(findings[0].remedy);
  expect(await verdicts(statement, "read committed")).toEqual(["ok"]);
});

test("a share lock is flagged only ahead of a write to its table in its transaction", async () => {
  const write = "update users set balance = 0 where id = 1";
  for (const clause of ["for share", "LOCK IN\nSHARE MODE"]) {
    const read = `select balance from users where id = 1 ${clause}`;
    expect(await verdicts(`begin; ${read}; ${write}; ${write}; commit`)).toEqual(["share_then_write", "ok", "ok"]);
    expect(await verdicts(`start transaction; ${read}; commit; ${write}; ${read}`)).toEqual(["ok", "ok", "ok"]);
    expect(await verdicts(`${read}; delete from orders where id = 1`)).toEqual(["ok", "ok"]);
  }
  expect(await verdicts(`select 1 from users where id = 1; ${write}`, "serializable")).toEqual([
    "share_then_write",
    "ok",
  ]);
});

test("the file's isolation level lasts as long as it would in MySQL", async () => {
  const range = "select id from orders where id < 5 order by id for update";
  const twice = `begin; ${range}; commit; ${range}`;
  expect(await verdicts(`set transaction isolation level read committed; ${twice}`)).toEqual(["ok", "gap_lock"]);
  expect(await verdicts(`SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; ${twice}`)).toEqual(["ok", "ok"]);
  expect(await verdicts(`set transaction_isolation = 'READ-COMMITTED'; ${twice}`)).toEqual(["ok", "ok"]);
});

test.each([
  ["select id from users where id = 1 for updte", /parser cannot read/],
  ["select 1 from users\nselect id from orders for update", /semicolon/],
  ["select id from nowhere for update", /no table nowhere/],
  ["select id from users where idd = 1 for update", /no column idd/],
  ["select id from users force index (gone) where id = 1 for update", /no index gone/],
  ["select id from open_orders where id = 1 for update", /is a view/],
  ["select * from (select id from users) as u for update", /reaches no table/],
  ["with a as (select * from b for update), b as (select * from a) select 1", /reaches no table/],
  ["select id from users /*!50000 for update */", /runs what is inside/],
  ["select /*+ NO_INDEX(users) */ id from users where id = 1 for update", /hint/],
  ["delimiter $$ create procedure pay() begin select 1", /Stored programs/],
  ["call pay(1)", /Only SELECT/],
  ["lock tables users write", /Only SELECT/],
  [`select 1 from users where ${"id = 1 or ".repeat(5000)} 0 for update`, /more than 600 operators/],
  [`select ${"1 + ".repeat(598)} 1 from users right join seats on 1 for update`, /RIGHT/],
  [`select 1 from users where ${"(id = 1 or id = 2) and ".repeat(20)} 1 for update`, /more than 256 cases/],
])("what cannot be reviewed fails the file, and the rest is still reviewed (%#)", async (statement, reason) => {
  const { ok, statements } = await review(`${statement}; delete from users where id = 1`);
  expect(statements.map(verdictOf)).toEqual([expect.stringMatching(reason), "ok"]);
  expect(ok).toBe(false);
});

test("a quote that never closes is reported", async () => {
  expect(await verdicts("select 'it; delete from users")).toEqual([expect.stringContaining("never closes")]);
});

test("nothing in the file runs or reaches MySQL, and no row lock is waited for", async () => {
  // The control: on MySQL 8, EXPLAIN of the text itself does run the function.
  await shop.sql("explain select id from orders where id = mark()");
  const [{ version }] = await shop.sql("select version() as version");
  if (version.startsWith("8.")) expect(await shop.sql("select n from trail")).not.toEqual([]);
  await shop.sql("truncate trail");

  await inTransaction(shop.urls.mysql, "select id from orders where id = 1 for update");
  const proxy = await startProxy(shop.urls.mysql);
  const file = String.raw`select id from orders where id = mark() for update;
    select o.id from (select mark() as id, sleep(100)) as d join orders o on o.id = d.id order by 1 for update;
    update orders set total = mark() where id = (select sleep(100));
    select id from orders where id = 1 for update;
    delete from orders where code = 'a\'; insert into trail values (2); -- ';
    delete from orders where code = "\\"; insert into trail values (3);
    select 1 /*! ; insert into trail values (4) */; drop table trail`;
  expect(await verdicts(file, "repeatable read", proxy.url)).toEqual([
    ...Array(6).fill("ok"),
    "not_innodb",
    expect.stringContaining("/*!"),
    expect.stringContaining("Only SELECT"),
  ]);
  expect(await shop.sql("select n from trail")).toEqual([]);
  expect(proxy.count("explain format")).toBeGreaterThan(5);
  expect(proxy.count("mark|sleep|for update|delete |drop |values \\([34]")).toBe(0);
});

test("a table that is locked whole is reported", async () => {
  await clientOn(shop.urls.mysql, "lock tables seats write");
  expect(await verdicts("delete from seats where hall = 1 and seat = 1")).toEqual([
    expect.stringContaining("LOCK TABLES"),
  ]);
});

describe("the command", () => {
  async function run(content, ...flags) {
    const file = join(await scratchFolder(), "shop.sql");
    await writeFile(file, content);
    return runCli(["review-sql", file, "--isolation", "repeatable-read", ...flags], { MYSQL_URL: shop.urls.mysql });
  }

  test("reads a file as people save it, and exits 0 when it is sound", async () => {
    const lines = [
      "\uFEFF-- pay; it's quick",
      "BEGIN;",
      "/* the order; first */ SELECT `total`",
      "  FROM `orders` # why not; 'eh",
      "  WHERE code = 'a;b -- ''c' FOR UPDATE;;",
      'UPDATE orders SET status = ":paid?" WHERE id = :orderId;',
      "COMMIT",
    ];
    const { code, stdout } = await run(lines.join("\r\n"), "--json");
    expect(JSON.parse(stdout).statements).toMatchObject([
      { line: 3, status: "ok", sql: "SELECT `total` FROM `orders` WHERE code = 'a;b -- ''c' FOR UPDATE" },
      { line: 6, status: "ok", tables: [{ table: "orders", match: "unique", index: "PRIMARY" }] },
    ]);
    expect(code).toBe(0);
  });

  test("exits 1 on a finding, with its line and remedy, and no terminal escape", async () => {
    const { code, stdout } = await run("\n\nselect id from orders where status = '\x1b[2J\x9b' limit 1 for update");
    expect(stdout).toMatch(/shop\.sql:3: .*full_scan.*ADD INDEX \(`status`\)/s);
    expect(stdout.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
    expect(code).toBe(1);
  });

  test.each([
    [Buffer.from("select 'é'", "latin1"), /not in UTF-8/],
    [Buffer.from("select 1", "utf16le"), /not in UTF-8/],
    ["-- nothing", /no statement/],
    [" ".repeat(1024 * 1024 + 1), /over 1 MiB/],
  ])("exits 2 on a file that it cannot use (%#)", async (content, message) => {
    expect(await run(content)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });
});
