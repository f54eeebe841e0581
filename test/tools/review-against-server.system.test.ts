import { describe, expect, onTestFinished, test } from "vitest";
import { LEVELS, sample, statementsIn, useReviewedShop, verdictOf } from "./reviewed-shop.js";
import { clientOn } from "./shop.js";

const shop = useReviewedShop();

/** Nearly half of a table. */
const SCAN_ROWS = 900;

const STATEMENTS = statementsIn(`
  select qty from articles where id = 7 for update;
  select qty from articles where id = '7' and qty = 50 for share;
  select qty from articles where code = '10007' for update;
  select qty from articles where code like '10007' for update;
  select qty from articles where id between 7 and 7 for update;
  select qty from articles where not (id <> 7 or qty < 1) for update;
  select qty from articles where id in (3, 4, 5) order by id for update;
  select qty from articles where id = 3 or id = 9 order by id for update skip locked;
  select qty from holds where (cart_id, article_id) in ((3, 4), (5, 6)) order by cart_id, article_id for update;
  select qty from variants where id = unhex(md5(3)) and rev = unhex(md5('live')) for update;
  select qty from articles where kind = 'plain';

  select qty from articles where id between 3 and 9 order by id for update;
  select qty from articles where id > 1990 order by id for update;
  select qty from articles where code like '1000%' order by code for update;
  select qty from articles order by id limit 3 for update;
  (select id, qty from articles for update) order by id limit 3;
  select max(id) from articles for update;
  select min(id) from attrs where article_id = 3 for update;
  select qty from holds where cart_id = 3 order by article_id for update;
  select val from attrs where article_id = 7 and name = 'qty' order by id for update;
  select id from carts where state = 'open' order by made limit 5 for update skip locked;
  select qty from levels where code = '10007' and site = 1 and deleted_at is null order by id for update;
  select qty from levels where code = '10007' and site = 1 and deleted_at <=> null order by id for update;
  select qty from scores where day = '2030-01-03' order by id for update;

  select qty from articles where kind = 'plain' order by id for update;
  select qty from articles where code = 10007 order by id for update;
  select qty from articles where code in ('10007', 10008) order by id for update;
  select qty from articles where code like '%007' order by id for update;
  select qty from articles where id + 0 = 7 order by id for update;
  select qty from articles where id = 7 or qty = 7 order by id for update;
  select qty from articles where id <> 7 order by id for update;
  select qty from articles where id > 0 order by id for update;
  select qty from articles where id not in (1, 2) order by id for update;
  select qty from holds where article_id = 7 order by cart_id for update;
  select made from carts where state = 'paid' order by id for update;
  select qty from scores where year(day) = 2030 order by id for update;
  select count(*) from articles for update;

  update articles set qty = qty - 1 where id = 7 and qty > 0;
  update articles set qty = 0 where kind = 'other';
  update parcel_items set code = 'x' where parcel_id = 7;
  delete from holds where cart_id = 3 and article_id = 4;
  delete from carts where state = 'open' order by made limit 3;
  delete from parcel_items where code = '10007';

  insert into cart_lines (cart_id, article_id, qty) values (1, 3, 1);
  insert into cart_lines set cart_id = 1, article_id = 3, qty = 1;
  insert into shelf values (9000, 3, 2, 1);
  update shelf set qty = 5 where id = 3;
  update shelf set site = 5 where id = 3;
  update shelf set article_id = 5, site = 2 where id = 3;
  delete from shelf where id = 3;
  insert into carts values (3, 'open', now()) on duplicate key update state = 'open';

  insert into parcel_items (parcel_id) select id from articles where id = 3;
  insert into parcel_items (parcel_id) select id from articles where ver = 0 and code like '%007';
  insert into parcel_items (parcel_id) values ((select id from articles where id = 3));
  replace into parcel_items (parcel_id) select id from articles where id = 3;
  set @qty = (select qty from articles where id = 3);
  update articles set qty = (select qty from shelf where id = 3) where id = 3;
  update articles set qty = 1 where id = (select article_id from shelf where id = 3);
  update articles set qty = 1 where id in (select article_id from shelf where id = 3);
  delete from holds where cart_id in (select id from carts where id = 3);
  delete from holds where cart_id = 3 and exists (select 1 from carts where id = cart_id);
  select qty from articles where id in (select article_id from shelf where id = 3) order by id for update;

  select 1 from shelf s join articles a on a.id = s.article_id where s.id = 3 for update of s;
  select 1 from shelf s join articles a on a.id = s.article_id where s.id = 3 for update of s for share of a;
  select 1 from shelf s left join articles a on a.id = s.article_id where s.id = 3 for share;
  select 1 from articles a join shelf s on s.article_id = a.id where a.id = 3 order by s.id for update;
  select 1 from articles a join holds h on h.cart_id = a.id join carts c on c.id = h.cart_id where c.id = 3 for update;
  select 1 from carts c left join holds h on h.cart_id = c.id where h.cart_id = 3 and h.article_id = 4
    for update of c, h;
  select 1 from holds h left join carts c on c.id = h.cart_id and c.state = 'open' where h.qty = 1 for update of h;
  select 1 from articles a join parcel_items p on p.code = a.code where a.id = 3 order by p.id for update;
  update articles a join shelf s on s.article_id = a.id set s.qty = 1 where s.id = 3;
  update articles a join shelf s on s.article_id = a.id set ver = 1 where s.id = 3;
  delete h from holds h join carts c on c.id = h.cart_id where c.id = 3;

  select * from (select qty, id from articles for update) as x where id = 3;
  select * from (select id as k from (select * from articles for update) as x) as y where k = 3;
  with locked as (select id, qty from articles for update) select qty from locked where id = 3;
  select * from (select id, qty from articles order by qty limit 5 for update) as x where id = 3;
  (select qty from articles where id = 3 for update) union (select qty from shelf where id = 3 for share);
  update articles a join (select * from shelf) s on s.article_id = a.id set a.qty = 1 where s.id = 3;
  update articles a join (select article_id, sum(qty) as total from shelf group by article_id) s
    on s.article_id = a.id set a.qty = total where s.article_id = 3;
  update articles a join (select article_id, sum(qty) as total from shelf group by article_id) s
    on s.article_id = a.id set a.qty = total where a.id = 3;
  ${["guarded-insert", "derived-table", "join-locks-both"].map((name) => sample(`${name}.sql`)).join("")}
`);

/** Runs the statement, and returns its locks and how many rows it stepped through. */
async function observe(statement, level) {
  const connection = await shop.pool.getConnection();
  onTestFinished(() => connection.rollback().finally(() => connection.release()));
  const run = async (text) => (await connection.query(text))[0];
  await run(`set transaction isolation level ${level}`);
  await run("begin");
  const countSteps = async () => {
    const counters = await run("show session status like 'Handler_read%next'");
    return counters.reduce((sum, { Value }) => sum + Number(Value), 0);
  };
  const before = await countSteps();
  await run(statement);
  const steps = (await countSteps()) - before;
  const locks = await run(`select object_name as \`table\`, index_name as \`index\`, lock_mode as mode,
    count(*) as count from performance_schema.data_locks where thread_id = ps_current_thread_id() group by 1, 2, 3`);
  return { locks, steps };
}

const namesOf = (entries) => [...new Set(entries.map(({ table }) => table))].sort();

describe.each(LEVELS)("in %s, the verdict agrees with data_locks", (level) => {
  test.each(STATEMENTS)("%s", async (statement) => {
    const [{ status, reason, tables, findings }] = await shop.review(statement, level);
    const { locks, steps } = await observe(statement, level);
    expect(reason).toBeUndefined();

    // InnoDB marks a table IS or IX before it locks a row there, and keeps the mark when it lets the row go.
    const marked = (mode) => locks.filter((lock) => lock.mode === mode);
    expect(namesOf(tables), "locked").toEqual(namesOf(locks));
    expect(namesOf(tables.filter(({ lock }) => lock === "exclusive")), "written").toEqual(namesOf(marked("IX")));

    const onRows = locks.filter(({ index }) => index !== null);
    const flagged = (rule) => namesOf(findings.filter((finding) => finding.rule === rule));
    const scanned = namesOf(onRows.filter(({ count }) => count >= SCAN_ROWS));
    const withGaps = namesOf(onRows.filter(({ mode }) => !mode.includes("REC_NOT_GAP")));
    if (level === "repeatable read") {
      expect(flagged("full_scan"), "scanned").toEqual(scanned);
      for (const { table, index } of tables.filter((each) => each.index !== null)) {
        expect(onRows).toContainEqual(expect.objectContaining({ table, index }));
      }
    } else {
      // Here a scan lets go of the rows that do not match, so only its steps show it.
      expect(flagged("full_scan"), "scanned").toEqual(expect.arrayContaining(scanned));
      if (flagged("full_scan").length > 0) expect(steps).toBeGreaterThanOrEqual(SCAN_ROWS);
    }
    expect(flagged("gap_lock"), "gaps").toEqual(withGaps.filter((table) => !scanned.includes(table)));

    const isOneRowEach = tables.every(({ match }) => match === "unique" || match === "insert");
    const isSound = isOneRowEach && onRows.every(({ count }) => count === 1) && steps < SCAN_ROWS;
    if (isSound) expect(status, JSON.stringify(findings)).toBe(locks.length > 0 ? "ok" : "no_locks");
  });
});

const lockArticle = (mode = "update") => `select qty from articles where id = ? for ${mode}`;
const sell = "update articles set qty = qty - 1 where id = ?";
const pay = "update carts set state = 'paid' where id = ?";
const addLine = "insert into cart_lines (cart_id, article_id, qty) values (1, ?, 1)";
const addCart = "insert into carts values (?, 'open', now())";
const lockCart = "select id from carts where id = ? for update";
const lockShelf = "select qty from shelf where id = 7 for update";
const countShelf = "update shelf set qty = 1 where article_id = 1994 and site = 1";
const gate = "select id from scores where id = 1 for update";
const [PRESENT, MISSING] = [7, 9007];

const transactionsIn = (name) =>
  sample(name)
    .split("commit;")
    .map((text) => statementsIn(text).slice(1))
    .filter((statements) => statements.length > 0);
const withId = (id) => (statement) => statement.replace("?", id);

/** Runs two transactions a statement at a time, in turns. One that is kept waiting catches up when it can. */
async function deadlocks(transactions, level, value) {
  const start = () => clientOn(shop.urls.mysql, `set transaction isolation level ${level}`, "begin");
  const runs = [];
  for (const statements of transactions) runs.push({ client: await start(), statements, pending: Promise.resolve() });
  const errors = [];
  const longest = Math.max(...transactions.map(({ length }) => length));
  for (let turn = 0; turn <= longest; turn++) {
    for (const run of runs) {
      const statement = (run.statements[turn] ?? "rollback").replaceAll("?", `'${value}'`);
      let isDone = false;
      run.pending = run.pending
        .then(() => run.client.run(statement))
        .catch((error) => errors.push(error.code))
        .finally(() => {
          isDone = true;
        });
      const waiting = `select 1 from performance_schema.data_lock_waits
        where requesting_thread_id = ps_thread_id(${run.client.id})`;
      await expect
        .poll(async () => isDone || (await shop.sql(waiting)).length > 0 || isDone, { interval: 1 })
        .toBe(true);
    }
  }
  await Promise.all(runs.map(({ pending }) => pending));
  expect(errors.filter((code) => code !== "ER_LOCK_DEADLOCK")).toEqual([]);
  return errors.length > 0;
}

describe.each(LEVELS)("in %s, transactions are flagged if and only if they deadlock", (level) => {
  const whereGapsLock = level === "repeatable read" ? "gap_lock" : null;
  test.each([
    ["a child, then its parent", "share_then_write", transactionsIn("child-then-parent.sql")],
    ["a parent, then its child", null, [[sell, addLine]]],
    ["a parent locked before its child", null, [[lockArticle(), addLine, sell]]],
    ["a child, then another parent", null, [[withId(3)(addLine), withId(4)(sell)]]],
    ["a child of a new parent", null, [["insert into articles values (?, ?, 'new', 1, 0)", addLine, sell]], MISSING],
    ["a share lock, then a write", "share_then_write", [[lockArticle("share"), sell]]],
    ["a share lock, then a write, behind one row", null, [[gate, lockArticle("share"), sell]]],
    ["a share lock, then an insert", null, [[lockArticle("share"), addLine]]],
    ["INSERT IGNORE, then a write", "share_then_write", [[addCart.replace("insert", "insert ignore"), pay]]],
    ["an upsert, then a write", null, [[`${addCart} on duplicate key update made = now()`, pay]]],
    ["a missing row, then its insert", whereGapsLock, transactionsIn("lock-missing-then-insert.sql"), MISSING],
    ["an update of a missing row, then its insert", whereGapsLock, [[pay, addCart]], MISSING],
    [
      "a delete of a missing row, then its insert",
      whereGapsLock,
      [["delete from carts where id = ?", addCart]],
      MISSING,
    ],
    ["a missing row, then its neighbour's insert", whereGapsLock, [[withId(9001)(lockCart), withId(9002)(addCart)]]],
    ["a missing row, then its insert, behind one row", null, [[gate, lockCart, addCart]], MISSING],
    ["a row, then the insert of another", null, [[withId(3)(lockCart), withId(9002)(addCart)]]],
    [
      "a row, then its copy",
      null,
      [["select code from parcel_items where id = ? for update", "insert into parcel_items (parcel_id) values (?)"]],
    ],
    ["crossed tables", "crossed_order", transactionsIn("crossed-tables.sql")],
    [
      "tables in one order",
      null,
      [
        [pay, sell],
        [lockCart, lockArticle(), sell, pay],
      ],
    ],
    [
      "crossed rows",
      "crossed_order",
      [
        [3, 4],
        [4, 3],
      ].map((ids) => ids.map((id) => withId(id)(sell))),
    ],
    ["one row through two indexes", "crossed_order", [[lockShelf, countShelf], [countShelf]]],
    ["one row through one index", null, [[countShelf, lockShelf], [countShelf]]],
    [
      "rows in one order",
      null,
      [
        [3, 4],
        [3, 4],
      ].map((ids) => ids.map((id) => withId(id)(sell))),
    ],
    [
      "tables crossed by a foreign key",
      "crossed_order",
      [
        [addLine, pay],
        [pay, sell],
      ],
    ],
    ["crossed tables, on other rows", null, [[pay, sell].map(withId(3)), [sell, pay].map(withId(4))]],
    [
      "crossed tables, with share locks on one",
      null,
      [
        [pay, addLine],
        [addLine, pay],
      ],
    ],
    [
      "crossed tables, behind one row",
      null,
      [
        [gate, pay, sell],
        [gate, sell, pay],
      ],
    ],
    [
      "crossed tables, where one skips",
      null,
      [
        [pay, sell],
        [sell, `${lockCart} skip locked`],
      ],
    ],
  ])("%s: %s", async (_, rule, transactions, value = PRESENT) => {
    const files = transactions.map((statements) => `begin; ${statements.join("; ")}; commit`);
    const verdicts = (await shop.review(files, level)).map(verdictOf).filter((verdict) => verdict !== "ok");
    expect(verdicts).toEqual(rule ? [rule] : []);
    expect(await deadlocks([transactions[0], transactions.at(-1)], level, value)).toBe(rule !== null);
  });
});
