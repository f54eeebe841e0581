import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { run, toolOf, useApps, writeFiles } from "../support/apps.js";
import { exampleIn, README_PROGRAM, readPage } from "../support/docs.js";
import { envOf, ROOT, scratchFolder, start } from "../support/processes.js";
import { emptyDatabase } from "../support/world.js";

const NODE = process.execPath;
const { peerDependencies, devDependencies } = JSON.parse(readPage("package.json"));
const [OLDEST_DRIZZLE] = /[\d.]+/.exec(peerDependencies["drizzle-orm"]);
const DRIZZLE_1 = "drizzle-orm@1.0.0-rc.6";

const { packed, appWith } = useApps();
const fromPack = appWith(packed, "--engine-strict");
// The git URL installs the last commit, not the working tree.
const fromGit = appWith(() => `git+${pathToFileURL(ROOT)}`);
const onOldestDrizzle = appWith(
  packed,
  `drizzle-orm@${OLDEST_DRIZZLE}`,
  `@types/node@${devDependencies["@types/node"]}`,
  `drizzle-1@npm:${DRIZZLE_1}`,
);
const forcedOnDrizzle1 = appWith(packed, DRIZZLE_1, "--legacy-peer-deps");

const newEnv = async () => envOf((await emptyDatabase()).urls);
const compile = (folder, ...args) =>
  run(folder, [toolOf("tsc"), "--strict", "--skipLibCheck", "--module", "nodenext", ...args]);

const TYPED_PROGRAM = `import { createGateway } from "stockgate";
const gateway = await createGateway({ mysql: "" });
const result = await gateway.reserve({ userId: 1, idempotencyKey: "k", lines: [{ sku: "a", quantity: 1 }] });
export const left: number | string = result.ok ? result.reservation.id : result.code === "sold_out" ? result.available : 0;
// @ts-expect-error
await gateway.reserve({ userId: 1, idempotencyKey: "k", lines: [{ sku: "a", quantity: "1" }] });
`;

test.each([
  ["npm pack", fromPack],
  ["a git URL", fromGit],
])("installed from %s, the README's program sells and exits, and the command and the types work", async (_, app) => {
  const folder = await app();
  await writeFiles(folder, { "sell.js": README_PROGRAM, "typed.ts": TYPED_PROGRAM });
  const env = await newEnv();
  expect(await run(folder, [NODE, "sell.js"], env)).toContain("confirmed");
  expect(await run(folder, ["npx", "--no", "--", "stockgate", "--help"])).toContain("Usage: stockgate");
  expect(await run(folder, ["npx", "--no", "--", "stockgate", "audit"], env)).toContain("Audited 1 item");
  await compile(folder, "--noEmit", "typed.ts");
});

describe("bundled, and run with no node_modules, the README's program sells", () => {
  // CommonJS has no top-level await.
  const [imports, ...body] = README_PROGRAM.split("\n");
  const inFunction = `(async () => {${body.join("\n")}})();`;
  const sources = {
    "sell.js": README_PROGRAM,
    "wrapped.js": `${imports}\n${inFunction}`,
    "required.cjs": `${imports.replace(/import (.*) from (.*);/, "const $1 = require($2);")}\n${inFunction}`,
  };

  async function expectSale(bundle, name) {
    const folder = await scratchFolder();
    await writeFiles(folder, { [name]: await readFile(bundle) });
    const ended = await start(NODE, [name], await newEnv(), { cwd: folder }).ended;
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("confirmed"), stderr: "" });
  }

  test("by esbuild to ESM, with the docs' command", async () => {
    const folder = await fromPack();
    await writeFiles(folder, sources);
    const PATH = `${toolOf("")}:${process.env.PATH}`;
    await run(folder, ["sh", "-c", exampleIn("docs/library.md", "sh")], { PATH });
    await expectSale(join(folder, "out/sell.mjs"), "sell.mjs");
  });

  test.each(["wrapped.js", "required.cjs"])("by esbuild to CommonJS, from %s", async (entry) => {
    const folder = await fromPack();
    await writeFiles(folder, sources);
    await run(folder, [toolOf("esbuild"), entry, "--bundle", "--platform=node", "--minify", "--outfile=out/sell.cjs"]);
    await expectSale(join(folder, "out/sell.cjs"), "sell.cjs");
  });

  test.each(["sell.js", "required.cjs"])("by webpack, from %s", async (entry) => {
    const context = await fromPack();
    await writeFiles(context, sources);
    const { default: webpack } = await import("webpack");
    const options = { context, entry: `./${entry}`, target: "node", mode: "production" };
    const stats = await new Promise((resolve, reject) =>
      // Minifying would take most of the time.
      webpack(
        { ...options, output: { path: join(context, "out") }, optimization: { minimize: false } },
        (error, done) => (error ? reject(error) : resolve(done)),
      ),
    );
    expect(stats.toJson("errors-only").errors).toEqual([]);
    await expectSale(join(context, "out/main.js"), "sell.cjs");
  });
});

describe("the app's own Drizzle", () => {
  test.each([
    ["the newest", "mts", fromPack],
    ["the newest", "cts", fromPack],
    ["the oldest", "mts", onOldestDrizzle],
    ["the oldest", "cts", onOldestDrizzle],
  ])("on %s in the range, a .%s app compiles, and runs on that one copy", async (_, extension, app) => {
    const folder = await app();
    await writeFiles(folder, { [`shop.${extension}`]: readPage("test/install/shop.ts") });
    await compile(folder, "--types", "node", "--exactOptionalPropertyTypes", `shop.${extension}`);
    expect(JSON.parse(await run(folder, [NODE, `shop.${extension.replace("t", "j")}`], await newEnv()))).toEqual({
      held: 1,
      paid: [{ id: 7, status: "paid", version: 2 }],
      sent: { id: 7, status: "sent", version: 2 },
      throwsOwnErrors: true,
      textId: "invalid_request",
    });
  });

  test.each([
    ["module", 'import "stockgate"'],
    ["commonjs", 'require("stockgate")'],
  ])("Drizzle 1 in its place is refused by name, in a %s program", async (type, program) => {
    const cwd = await forcedOnDrizzle1();
    const { code, stderr } = await start(NODE, [`--input-type=${type}`, "--eval", program], {}, { cwd }).ended;
    expect(stderr).toContain(`StockgateError: drizzle-orm must be ${OLDEST_DRIZZLE} to 0.45.x, and is 1.0.0-rc`);
    expect(code).toBe(1);
  });

  test("a table from a second copy, of Drizzle 1, is refused by name wherever it is given", async () => {
    const program = `import { int, mysqlTable, text } from "drizzle-1/mysql-core";
      import { createGateway, defineStateMachine, migrate, updateVersioned } from "stockgate";
      const table = mysqlTable("orders", { id: int().primaryKey(), status: text(), version: int() });
      const mysql = process.env.MYSQL_URL;
      await migrate({ mysql });
      const gateway = await createGateway({ mysql });
      for (const call of [
        () => gateway.lockRows(table, "7up", () => {}),
        () => gateway.withLock("key", (tx) => updateVersioned(tx, table, { id: 7, version: 1 }, {})),
        async () => defineStateMachine({ table, column: "status", transitions: [{ from: "a", event: "b", to: "c" }] }),
        () => createGateway({ mysql, locks: { schema: { table } } }),
      ]) await call().catch((error) => console.log(error.message));
      await gateway.close();`;
    const said = await run(await onOldestDrizzle(), [NODE, "--input-type=module", "--eval", program], await newEnv());
    const rule = `must be made by drizzle-orm ${OLDEST_DRIZZLE} to 0.45.x, and was made by drizzle-orm 1 or later\n`;
    expect(said).toBe(["table", "table", "table", "locks.schema"].map((field) => `${field} ${rule}`).join(""));
  });
});
