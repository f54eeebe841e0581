import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { clientCallsSource } from "../../scripts/client-calls.js";
import { ROOT } from "../support/processes.js";

test("the client's table of calls is current", () => {
  const table = readFileSync(join(ROOT, "src/client/calls.ts"), "utf8");
  expect(table, "Run `npm run client:generate`.").toBe(clientCallsSource());
});

test("the client's bundle has no server code", () => {
  const options = { absWorkingDir: ROOT, bundle: true, packages: "external", metafile: true, write: false } as const;
  const files = Object.keys(buildSync({ ...options, entryPoints: ["src/client/index.ts"] }).metafile.inputs);
  expect(files.filter((file) => !file.startsWith("src/client/")).sort()).toEqual([
    "src/ledger/errors.ts",
    "src/ledger/parse.ts",
    "src/ledger/values.ts",
    "src/platform/operations/wire.ts",
  ]);
});
