import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratchFolder } from "../support/processes.js";

const LAYERS = [
  ["cli"],
  ["http", "client", "testing", "tools/rehearsal", "tools/dev-servers"],
  ["gateway"],
  ["jobs", "metrics", "support", "ending", "tools/doctor"],
  ["inventory", "queues", "feed", "locks", "tools/lock-waits", "tools/sql-review"],
  ["tools/common"],
  ["store", "redis"],
  ["engine", "mysql"],
  ["domain"],
];
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));
const folderOf = (path) => /^(tools\/)?[^/]+/.exec(path)[0];

const SOURCES = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((path) => /\.tsx?$/.test(path) && path !== "index.ts")
  .map((path) => ({ path, folder: folderOf(path), text: readFileSync(join(ROOT, "src", path), "utf8") }));
const foldersThatMatch = (pattern) => [
  ...new Set(SOURCES.filter(({ text }) => pattern.test(text)).map(({ folder }) => folder)),
];

test("imports run one way", () => {
  expect(foldersThatMatch(/./).sort()).toEqual(LAYERS.flat().sort());
  const wrongWay = SOURCES.flatMap(({ path, folder, text }) =>
    Array.from(text.matchAll(/(?:from |import\()"(\.[^"]+)/g), ([, imported]) => folderOf(join(path, "..", imported)))
      .filter((imported) => imported !== folder && depthOf(imported) <= depthOf(folder))
      .map((imported) => `${path} imports ${imported}`),
  );
  expect(wrongWay).toEqual([]);
});

test("the engine and the domain take time, randomness and I/O only through ports", () => {
  const outside =
    /Date\.now|new Date\(\)|performance\.|Math\.random|\bset(Timeout|Interval|Immediate)\(|\brandom(UUID|Int|Bytes)|"node:(?!zlib|crypto)|"(mysql2|ioredis|drizzle-orm)/;
  const offenders = SOURCES.filter(({ folder, text }) => ["engine", "domain"].includes(folder) && outside.test(text));
  expect(offenders.map(({ path }) => path)).toEqual([]);
});

test("the mysql folder knows none of our tables but the migrator's own", () => {
  const tables = readFileSync(join(ROOT, "src/store/schema.ts"), "utf8").match(/(?<=mysqlTable\(\s*")\w+/g);
  expect(tables).toContain("sg_shards");
  expect(foldersThatMatch(new RegExp(tables.join("|")))).not.toContain("mysql");
});

test("only jobs uses BullMQ, and only cli and testing read the environment or handle signals", () => {
  expect(foldersThatMatch(/"bullmq"/)).toEqual(["jobs"]);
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
  const args = ["generate", "--dialect=mysql", `--schema=${join(ROOT, "src/store/schema.ts")}`, "--out=drizzle"];
  // drizzle-kit exits 0 after most errors, so its words are the check.
  const output = execFileSync(join(ROOT, "node_modules/.bin/drizzle-kit"), args, { cwd: folder, encoding: "utf8" });
  expect(output, "Run `npm run migrations:generate`.").toContain("No schema changes");
});

test("the lock file names no registry", () => {
  expect(readFileSync(join(ROOT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});
