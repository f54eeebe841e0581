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

test("the client's bundle has no server code, package or Node module, and is under 20 KB", () => {
  const options = { absWorkingDir: ROOT, bundle: true, minify: true, metafile: true, write: false } as const;
  const { metafile, outputFiles } = buildSync({ ...options, format: "esm", entryPoints: ["src/client/index.ts"] });
  const files = Object.keys(metafile.inputs);
  expect(files.filter((file) => !file.startsWith("src/client/")).sort()).toEqual([
    "src/ledger/default-wait.ts",
    "src/ledger/errors.ts",
    "src/ledger/json.ts",
    "src/platform/operations/wire.ts",
    "src/platform/tracing/registry.ts",
  ]);
  expect(outputFiles[0].contents.length).toBeLessThan(20_000);
});
