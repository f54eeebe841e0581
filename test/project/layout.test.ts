import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratchFolder } from "../support/processes.js";

const LAYERS = [
  ["cli"],
  ["http", "rehearsal", "dev-servers"],
  ["gateway"],
  ["jobs"],
  ["inventory", "locks", "diagnostics"],
  ["mysql", "redis"],
  ["domain"],
];
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

const SOURCES = readdirSync(join(ROOT, "src"), { recursive: true })
  .filter((path) => path.endsWith(".ts") && path !== "index.ts")
  .map((path) => ({ path, folder: path.split("/")[0], text: readFileSync(join(ROOT, "src", path), "utf8") }));
const foldersThatMatch = (pattern) => [
  ...new Set(SOURCES.filter(({ text }) => pattern.test(text)).map(({ folder }) => folder)),
];

test("imports run one way", () => {
  expect(foldersThatMatch(/./).sort()).toEqual(LAYERS.flat().sort());
  const wrongWay = SOURCES.flatMap(({ path, folder, text }) =>
    Array.from(text.matchAll(/(?:from |import\()"\.\.\/([^/"]+)/g), ([, imported]) => imported)
      .filter((imported) => depthOf(imported) <= depthOf(folder))
      .map((imported) => `${path} imports ${imported}`),
  );
  expect(wrongWay).toEqual([]);
});

test("only jobs uses BullMQ, and only cli reads the environment or handles signals", () => {
  expect(foldersThatMatch(/"bullmq"/)).toEqual(["jobs"]);
  expect(foldersThatMatch(/process\.(env|on|once|exit)\b/)).toEqual(["cli"]);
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
  const args = ["generate", "--dialect=mysql", `--schema=${join(ROOT, "src/mysql/schema.ts")}`, "--out=drizzle"];
  // drizzle-kit exits 0 after most errors, so its words are the check.
  const output = execFileSync(join(ROOT, "node_modules/.bin/drizzle-kit"), args, { cwd: folder, encoding: "utf8" });
  expect(output, "Run `npm run migrations:generate`.").toContain("No schema changes");
});

test("the lock file names no registry", () => {
  expect(readFileSync(join(ROOT, "package-lock.json"), "utf8")).not.toContain('"resolved"');
});
