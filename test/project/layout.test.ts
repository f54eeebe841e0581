import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratchFolder } from "../support/processes.js";

/** A folder may import only from the floors below its own. */
const FLOORS = [
  ["cli"],
  ["console"],
  ["http", "client", "testing", "tools/rehearsal", "tools/dev-servers", "tools/doctor"],
  ["gateway"],
  ["tools/lock-waits", "tools/sql-review"],
  ["tools/common"],
  ["features/retention"],
  ["features/support"],
  ["features/queues"],
  ["features/sales"],
  ["features/items"],
  ["features/seats", "features/feed", "features/locks"],
  ["platform"],
  ["engine"],
  ["ledger"],
];
const depthOf = (folder) => FLOORS.findIndex((floor) => floor.includes(folder));
const folderOf = (path) => /^(tools\/|features\/)?[^/]+/.exec(path)[0];

const SOURCES = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((path) => /\.tsx?$/.test(path) && path !== "index.ts")
  .map((path) => ({ path, folder: folderOf(path), text: readFileSync(join(ROOT, "src", path), "utf8") }));
const foldersThatMatch = (pattern) => [
  ...new Set(SOURCES.filter(({ text }) => pattern.test(text)).map(({ folder }) => folder)),
];

/** Types count too, and so does adding to another file's interface. */
const importsOf = ({ path, text }) =>
  Array.from(text.matchAll(/(?:from |import\(|declare module )"(\.[^"]+)\.js"/g), ([, imported]) =>
    join(path, "..", imported),
  );

test("imports run one way", () => {
  expect(foldersThatMatch(/./).sort()).toEqual(FLOORS.flat().sort());
  const wrongWay = SOURCES.flatMap((source) =>
    importsOf(source)
      .filter(
        (imported) => folderOf(imported) !== source.folder && depthOf(folderOf(imported)) <= depthOf(source.folder),
      )
      .map((imported) => `${source.path} imports ${imported}`),
  );
  expect(wrongWay).toEqual([]);
});

test("no files import each other in a circle", () => {
  const graph = new Map(SOURCES.map((source) => [source.path.replace(/\.tsx?$/, ""), importsOf(source)]));
  const [circles, done] = [[], new Set()];
  function visit(file, way) {
    if (way.includes(file)) circles.push([...way.slice(way.indexOf(file)), file].join(" > "));
    if (done.has(file)) return;
    done.add(file);
    for (const next of graph.get(file) ?? []) visit(next, [...way, file]);
  }
  for (const file of graph.keys()) visit(file, []);
  expect(circles).toEqual([]);
});

test("the ledger, the engine and the commands take time, randomness and I/O only through ports", () => {
  const outside =
    /Date\.now|new Date\(\)|performance\.|Math\.random|\bset(Timeout|Interval|Immediate)\(|\brandom(UUID|Int|Bytes)|"node:(?!zlib|crypto)|"(mysql2|ioredis|drizzle-orm)|platform\//;
  const pure = SOURCES.filter(({ path }) => /^(ledger|engine)\/|^features\/.*\/commands[/.]/.test(path));
  expect(pure.filter(({ text }) => outside.test(text)).map(({ path }) => path)).toEqual([]);
});

test("the platform knows none of our tables but the migrator's own", () => {
  const tables = SOURCES.flatMap(({ text }) => text.match(/(?<=mysqlTable\(\s*")\w+/g) ?? []);
  expect(tables).toContain("sg_shards");
  expect(foldersThatMatch(new RegExp(tables.join("|")))).not.toContain("platform");
});

test("only the rebalancer uses BullMQ, and only cli and testing read the environment or handle signals", () => {
  expect(foldersThatMatch(/"bullmq"/)).toEqual(["features/items"]);
  expect(foldersThatMatch(/process\.(env|on|once|exit)\b/)).toEqual(["cli", "testing"]);
});

test("the library exports what it means to keep", async () => {
  expect(Object.keys(await import("../../src/index.js")).sort()).toEqual([
    "StockgateError",
    "createGateway",
    "defineStateMachine",
    "migrate",
    "updateVersioned",
  ]);
});

test("the migrations agree with the schema", async () => {
  const folder = await scratchFolder();
  cpSync(join(ROOT, "drizzle"), join(folder, "drizzle"), { recursive: true });
  const args = ["generate", "--dialect=mysql", `--schema=${join(ROOT, "src/features/**/tables.ts")}`, "--out=drizzle"];
  // drizzle-kit exits 0 after most errors, so its words are the check.
  const output = execFileSync(join(ROOT, "node_modules/.bin/drizzle-kit"), args, { cwd: folder, encoding: "utf8" });
  expect(output, "Run `npm run migrations:generate`.").toContain("No schema changes");
});

test("the lock file names no registry", () => {
  expect(readFileSync(join(ROOT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});
