import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, scratchFolder } from "../support/processes.js";
import { pathOfSample, sample, useReviewedShop, verdictOf } from "./reviewed-shop.js";

const shop = useReviewedShop();

const verdicts = async (texts) => (await shop.review(texts)).map(verdictOf);
const sell = "update articles set qty = qty - 1 where id = ?";
const pay = "update carts set state = 'paid' where id = ?";

const SAVED_AS = {
  LF: (text) => text,
  "CRLF and a BOM": (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`,
  CR: (text) => text.replaceAll("\n", "\r"),
};

test.each([
  ["child-then-parent.sql", ["2 share_then_write", "3 ok"]],
  ["lock-missing-then-insert.sql", ["2 gap_lock", "3 ok"]],
  ["crossed-tables.sql", ["2 ok", "3 ok", "6 ok", "7 crossed_order"]],
  ["derived-table.sql", ["1 ok"]],
  ["mapper-placeholder.sql", ["1 ok", "2 full_scan no_order_by"]],
  ["printf-placeholder.sql", ["1 ok"]],
  ["slow.log", ["9 ok"]],
])("%s reads the same however its lines end", async (name, expected) => {
  // The server can have a database of the log's name that is somebody else's.
  const text = sample(name).replace("use shop", `use ${shop.name}`);
  for (const [form, save] of Object.entries(SAVED_AS)) {
    const statements = await shop.review(save(text));
    expect(
      statements.map((each) => `${each.line} ${verdictOf(each)}`),
      form,
    ).toEqual(expected);
  }
});

test.each(["%f", "%.2f", "%05d", "%ld", "%1$s", "%v", "#{ids[0]}", "#{id, mode=IN}", "{}", "{id}", "{{ cart.id }}"])(
  "%s is a placeholder",
  async (placeholder) => {
    expect(await verdicts(`${sell.replace("?", placeholder)};\n${pay}`)).toEqual(["ok", "ok"]);
  },
);

test("printf's %d is a number, which a text column cannot look up", async () => {
  const lock = (placeholder) => `select qty from articles where code = ${placeholder} order by id limit %d for update`;
  expect(await verdicts([lock("%d"), lock("'%d'"), lock("%s")])).toEqual(["type_conversion full_scan", "ok", "ok"]);
});

test("the scan in a join is laid to the table that MySQL starts from, and its index cures it", async () => {
  const [{ tables, findings }] = await shop.review(sample("guarded-insert.sql"));
  expect(tables).toContainEqual(expect.objectContaining({ table: "carts", match: "unique" }));
  expect(findings.filter(({ rule }) => rule === "full_scan")).toMatchObject([
    { table: "holds", remedy: "ALTER TABLE `holds` ADD INDEX (`article_id`, `until`);" },
  ]);
});

test("a joined table is flagged unless OF spares it or the transaction changes it", async () => {
  const text = sample("join-locks-both.sql");
  const [{ findings }] = await shop.review(text);
  expect(findings).toMatchObject([
    { rule: "join_locks", table: "articles", remedy: expect.stringContaining("FOR UPDATE OF s.") },
  ]);
  expect(await verdicts(text.replace("for update", "for update of s"))).toEqual(["ok"]);
  expect(await verdicts(text.replace("for update", "for update of s, a"))).toEqual(["ok"]);
  expect(await verdicts(text + sell)).toEqual(["ok", "ok"]);
});

test("statements outside BEGIN and COMMIT, and a log's entries, each stand alone", async () => {
  const upgrade = ["select qty from articles where id = ? for share;", `${sell};`];
  const entries = upgrade.map((each) => `# User@Host: app[app] @ localhost []\nSET timestamp=1;\n${each}\n`);
  expect(await verdicts(upgrade.join(""))).toEqual(["share_then_write", "ok"]);
  expect(await verdicts(`${upgrade.join("")} begin; commit; ${upgrade.join("")}`)).toEqual(Array(4).fill("ok"));
  expect(await verdicts(entries.join(""))).toEqual(["ok", "ok"]);
  expect(await verdicts(upgrade)).toEqual(["ok", "ok"]);
});

test.each([
  "update articles a join (select * from shelf) s on s.article_id = a.id set a.qty = 1 where a.id = 3",
  "update shelf set qty = 0 where id = 3 and article_id in (select id from articles where kind = 'plain')",
  "delete from holds where exists (select 1 from carts c where c.id = holds.cart_id and c.state = 'open')",
])("a scan that MySQL may avoid is not claimed: %s", async (statement) => {
  expect(await verdicts(statement)).toEqual([expect.stringContaining("depends on how MySQL joins")]);
});

test("what it cannot tell is a note, and no finding", async () => {
  await shop.sql("create trigger count_scores before update on scores for each row set new.qty = new.qty + 1");
  const statements = await shop.review([
    `${sell}; ${sell}`,
    "update scores set qty = 1 where id = 1",
    "delete from articles where id = ?",
    "delete from holds where cart_id = 1 and article_id in (select id from articles where id = ?)",
    `update carts set state = 'paid' where id = 1; ${sample("child-then-parent.sql").replace("begin;", "")}`,
    `use no_such_database; ${pay}`,
  ]);
  expect(statements.map(({ status, notes }) => `${status} ${notes}`)).toEqual([
    "ok ",
    expect.stringMatching(/^ok .*another row of articles than at line 1/),
    expect.stringMatching(/^ok .*trigger count_scores/),
    expect.stringMatching(/^ok .*cart_lines, shelf/),
    expect.stringMatching(/^ok If its subquery gives more than one row/),
    "ok ",
    expect.stringMatching(/^ok .*share_then_write on articles only if line 1 locks the same row/),
    "ok ",
    expect.stringMatching(`^ok .*no database no_such_database.*${shop.name}`),
  ]);
});

test("the command takes several files, and finds an order that crosses between them", async () => {
  const folder = await scratchFolder();
  const [checkout, cancel] = [join(folder, "checkout.sql"), join(folder, "cancel.sql")];
  await writeFile(checkout, `${pay};\n${sell};`);
  await writeFile(cancel, `${sell};\n${pay};`);
  const { code, stdout } = await runCli(["review-sql", checkout, cancel, pathOfSample("derived-table.sql")], {
    MYSQL_URL: shop.urls.mysql,
  });
  expect(stdout).toMatch(/cancel\.sql:2: .*\n.*\n {2}FINDING crossed_order: .*checkout\.sql:1 /);
  expect(stdout).toContain("4 ok, 1 with findings");
  expect(code).toBe(1);
});
