import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run, toolOf } from "../support/apps.js";
import { ROOT, start } from "../support/processes.js";

test.each(["true", "false"])("the inputs and events compile with exactOptionalPropertyTypes %s", async (exact) => {
  const flags = `--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node`.split(" ");
  const args = [...flags, "--exactOptionalPropertyTypes", exact, "test/project/inputs.ts", "test/project/events.ts"];
  expect(await run(ROOT, [toolOf("tsc"), ...args])).toBe("");
});

test("the methods keep their doc comments in the published types", () => {
  const published = (path) => readFileSync(join(ROOT, "dist", path), "utf8");
  expect(published("features/sales/operations.d.ts")).toMatch(/Puts a hold's units back on sale\. \*\/\s+release:/);
  expect(published("gateway/operations.d.ts")).toContain("typeof SALE_OPERATIONS");
});

test("an error of the ES module is an instance of the CommonJS build's class, and the other way round", async () => {
  const program = `const [esm, cjs] = [await import("stockgate"), (await import("node:module")).createRequire(import.meta.url)("stockgate")];
    class Mine extends esm.StockgateError {}
    const errors = [new esm.StockgateError("busy", ""), new cjs.StockgateError("busy", ""), new Error("")];
    console.log([esm.StockgateError, cjs.StockgateError, Mine].map((type) => errors.map((error) => +(error instanceof type)).join("")).join());`;
  const { stdout } = await start(process.execPath, ["--input-type=module", "--eval", program], {}, { cwd: ROOT }).ended;
  expect(stdout.trim()).toBe("110,110,000");
});
