import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { describe, expect, test } from "vitest";
import { readItems } from "../../src/cli/files/read-items.js";
import { migrate } from "../../src/index.js";
import { saved } from "../support/files.js";
import { envOf, runCli, scratchFolder } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { emptyDatabase, times, useWorld } from "../support/world.js";

const world = useWorld();

const read = async (content, ignore = []) => readItems(await saved(content), { ignore });
const inputsOf = async (content, ignored?) => {
  const { rows, errors } = await read(content, ignored);
  expect(errors).toEqual([]);
  return rows.map((row) => row.input);
};
const runImport = async (content, ...flags) =>
  runCli(["items", "import", await saved(content), ...flags], envOf(world.urls));

describe("a file as a spreadsheet saves it", () => {
  const CLEAN = "sku,stock,perUserLimit,paused\n007,1500,2,true\nCafé,0,,\n";
  test.each([
    ["clean", CLEAN],
    ["a byte-order mark and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
    ["mixed line ends, and none last", CLEAN.replace("\n", "\r").trim()],
    ["semicolons, announced", `sep=;\n${CLEAN.replaceAll(",", ";")}`],
    ["tabs", CLEAN.replaceAll(",", "\t")],
    ["tabs in UTF-16", Buffer.from(`\ufeff${CLEAN.replaceAll(",", "\t")}`, "utf16le")],
    ["other spellings", 'SKU ,Stock,Per user limit,PAUSED\n"007", "1500.00" ,2.0,Yes\n Café ,0,,\n'],
    ["a title and empty rows", `The 12" sale; spring,,,\n,,,\n\n${CLEAN.replace("true\n", "true\n,,,\n\n")},,,\n`],
    ["tabs, with empty columns between", CLEAN.replaceAll(",", "\t\t").replace(/^/gm, "\t")],
    ["a title that starts with a quotation", `"""Spring"" sale"\n${CLEAN}`],
    ["empty columns around it", CLEAN.replace(/^.+$/gm, ",$&,,")],
  ])("%s", async (_, content) => {
    expect(await inputsOf(content)).toEqual([
      { sku: "007", stock: 1500, perUserLimit: 2, paused: true },
      { sku: "Café", stock: 0 },
    ]);
  });

  test.each([
    ["stock", "1 000", 1000],
    ["stock", "1,000,000", 1_000_000],
    ["stock", "1.000,00", 1000],
    ["stock", "5.0000", 5],
    ["stock", "0.000", 0],
    ["stock", "1200.0000", 1200],
    ["stock", "5.0E+04", 50_000],
    ["stock", "１２００", 1200],
    ["opensAt", "2030-01-31 9:00 UTC", "2030-01-31T09:00:00Z"],
    ["opensAt", "2030-01-31T09:00:00+0530", "2030-01-31T09:00:00+05:30"],
    ["pools", "a | b", ["a", "b"]],
  ])("%s %j is plain", async (column, cell, value) => {
    const content = column === "stock" ? `sku;stock\nx;${cell}` : `sku;stock;${column}\nx;1;${cell}`;
    expect((await inputsOf(content))[0][column]).toEqual(value);
  });

  test("a column can be left out", async () => {
    expect(await inputsOf("sku,My notes,stock\nx,hello,1", ["my notes"])).toEqual([{ sku: "x", stock: 1 }]);
  });
});

test.each([
  ["Sale\n\nsku;stock\nx;1.000", 4, "stock", /could be 1000 or 1\b/],
  ['sku,stock\nx,"1,000"', 2, "stock", /could be 1000 or 1\b/],
  ["sku,stock\nx,1,000", 2, "3", /under no title/],
  ["sku,stock,per user limit\nx,1,500,", 2, "stock", /Is "1,500" one number/],
  ["sku,stock\na,1\nb,2\nTotal,3", 4, "sku", /adds up those above/],
  ["sku,stock\n1E+12,1", 2, "sku", /rounded/],
  ["sku,stock\nx,1.5", 2, "stock", /not a whole number/],
  ["sku,stock\nx,-1", 2, "stock", /"-1" is negative/],
  ["sku,stock\nx,5²", 2, "stock", /not a whole number/],
  ["sku,stock\nx,1.25E+1", 2, "stock", /not a whole number/],
  ["sku,stock\nx,1.23457E+11", 2, "stock", /rounded/],
  ["ID,SKU,Name,Stock,Price\n1,x,y,2,3", 1, undefined, /^3 columns .*"ID", "Name", "Price".*--ignore-others/],
  ["Handle,SKU,On hand\nh,x,1", undefined, undefined, /found are "Handle", "SKU", "On hand".*--column stock=/],
  ["sku,stock\nx,", 2, "stock", /empty/],
  ["sku,stock\n1.23457E+12,1", 2, "sku", /rounded/],
  ["sku,stock,shards\nx,1,300", 2, "shards", /from 1 to 256/],
  ["sku,stock,opensAt\nx,1,2030-01-31 09:00", 2, "opensAt", /no time zone/],
  ["sku,stock,opensAt\nx,1,01/02/2030", 2, "opensAt", /with a zone/],
  ["sku,stock,opensAt\nx,1,2030-02-30T09:00Z", 2, "opensAt", /ISO 8601/],
  ["sku,stock,limit\nx,1,2", 1, "limit", /perUserLimit.*--ignore/],
  ["sku,stock,Stock\nx,1,2", 1, "Stock", /Two columns/],
  [Buffer.from("sku,stock\nCafé,1", "latin1"), 2, "sku", /UTF-8/],
  ['sku,stock\na,1\n"b,2\nc,3', 3, undefined, /quotation mark/],
  ["name,units\nx,1", undefined, undefined, /titles sku and stock/],
])("%j is refused at row %s, column %s", async (content, row, column, message) => {
  expect((await read(content)).errors).toEqual([{ row, column, message: expect.stringMatching(message) }]);
});

test("a file past a limit is refused", async () => {
  expect((await read(`sku,stock\n${"x,1\n".repeat(100_001)}`)).errors[0].message).toMatch(/100,000 items/);
  expect((await read(Buffer.alloc(33 * 2 ** 20, "x"))).errors[0].message).toMatch(/32 MiB/);
});

test("an import is all or nothing, names each fault, and is harmless to repeat in the middle of a sale", async () => {
  const good = "sku,stock,pools\nfloor,5,venue\nvenue,9,\n";
  const refused = await runImport(`${good}floor,1,\nbox,1,lid\nlid,1,box\nlawn,1,park\n`);
  expect(refused).toMatchObject({ code: 1, stdout: "" });
  expect(refused.stderr).toMatch(
    /^Row 4, column sku.*\nRow 5, column pools.*circle.*\nRow 6.*circle.*\nRow 7, column pools.*\n.*4 errors/,
  );
  expect((await runImport(good, "--dry-run")).stdout).toBe("Would create 2 items.\n");
  expect((await world.gateway.items.list()).items).toEqual([]);

  expect((await runImport(good)).stdout).toBe("Created 2 items.\n");
  await world.hold("floor", 1);
  expect(JSON.parse((await runImport(good, "--json")).stdout)).toMatchObject({ ok: true, created: 0, existing: 2 });
  const changed = `${good.replace("5", "6")}new,1,`;
  expect(JSON.parse((await runImport(changed, "--json")).stdout).errors).toMatchObject([{ row: 2, column: "stock" }]);
  expect((await runImport(changed, "--skip-existing")).stdout).toMatch(/^Created 1 item\./);
  await world.expectBooks("floor", { stock: 5, held: 1 });
  expect((await world.events()).slice(0, 2).map((event) => event.sku)).toEqual(["venue", "floor"]);
});

test("an import that is cut off leaves nothing, and the next takes every seat", async () => {
  const file = await saved(`sku,stock\n${times(2500, (seat) => `seat-${seat},1`).join("\n")}`);
  const proxy = await startProxy(world.urls.mysql);
  void proxy.cutBefore(/'seat-2000', \d+, 1, 1/);
  const seats = () =>
    world.sql("select count(*) as n from sg_items join sg_shards on item_id = id where sku like 'seat-%'");
  expect((await runCli(["items", "import", file], { MYSQL_URL: proxy.url })).code).toBe(1);
  expect(await seats()).toEqual([{ n: 0 }]);
  expect((await runCli(["items", "import", file], envOf(world.urls))).code).toBe(0);
  expect(await seats()).toEqual([{ n: 2500 }]);
});

test("no exported cell runs as a formula, and an export of items imports as the same items", async () => {
  const names = ["=1+1", "+a", "-b", "@c", "'=d", 'e;=f,"g"', "h|i", '["j', "1.5E+10"];
  for (const sku of names) await world.gateway.items.create({ sku, stock: 3, category: sku });
  await world.gateway.items.create({
    sku: "tier",
    stock: 1,
    pools: names.slice(0, 8),
    opensAt: "2001-01-01T00:00:00Z",
  });
  await world.hold("=1+1", "=cmd", { paymentId: "\0=nul\t=pay\n=more", metadata: { note: "x;@y" } });

  const file = join(await scratchFolder(), "out.csv");
  await runCli(["items", "export", file], envOf(world.urls));
  const { stdout } = await runCli(["reservations", "export", "--user==cmd"], envOf(world.urls));
  expect(parse(stdout, { columns: true })).toMatchObject([{ userId: "'=cmd", sku: "'=1+1", quantity: "1" }]);
  for (const text of [readFileSync(file, "utf8"), stdout]) {
    for (const delimiter of [",", ";", "\t"]) {
      const cells = parse(text, { delimiter, bom: true, relax_quotes: true, relax_column_count: true }).flat();
      expect(cells.filter((cell) => /^[\s\p{Cc}]*[=+\-@]/u.test(cell))).toEqual([]);
    }
  }

  const copy = await emptyDatabase();
  await migrate(copy.urls);
  expect(await runCli(["items", "import", file], envOf(copy.urls))).toMatchObject({ code: 0 });
  // A pool's id differs from database to database.
  const settings = `select sku, stock, shards, opens_at, pools->'$[*].sku', pools->'$[*].each', category
    from sg_items order by sku`;
  expect(await copy.sql(settings)).toEqual(await world.sql(settings));
});

test("no export or list passes on what a terminal would act on, and JSON keeps the exact text", async () => {
  const paymentId = "\x1b]0;owned\x07\x9b2J\rpaid";
  await world.hold(await world.item(1), "escapee", { paymentId, metadata: { note: paymentId } });
  const commands = ["export", "list", "export --json", "list --json"];
  const outputs = await Promise.all(
    commands.map((command) => runCli(["reservations", ...command.split(" "), "--user=escapee"], envOf(world.urls))),
  );
  for (const { stdout } of outputs) {
    expect(stdout).toContain("\\u001b]0;owned\\u0007\\u009b2J");
    expect(stdout.replace(/\r?\n/g, "")).not.toMatch(/\p{Cc}/u);
  }
  expect(JSON.parse(outputs[2].stdout)).toMatchObject([{ paymentId }]);
});
