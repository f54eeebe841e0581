import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { README_PROGRAM } from "../support/docs.js";
import { envOf, ROOT, scratchFolder, start } from "../support/processes.js";
import { emptyDatabase } from "../support/world.js";

const TYPED_PROGRAM = `import { createGateway } from "stockgate";
const gateway = await createGateway({ mysql: "" });
const result = await gateway.reserve({ userId: 1, idempotencyKey: "k", lines: [{ sku: "a", quantity: 1 }] });
export const left: number | string = result.ok ? result.reservation.id : result.code === "sold_out" ? result.available : 0;
// @ts-expect-error
await gateway.reserve({ userId: 1, idempotencyKey: "k", lines: [{ sku: "a", quantity: "1" }] });
`;

async function run(cwd, [program, ...args], env = {}) {
  const { code, stdout, stderr } = await start(program, args, env, { cwd }).ended;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

async function pack(folder) {
  const output = await run(ROOT, ["npm", "pack", "--silent", "--pack-destination", folder]);
  return join(folder, output.trim().split("\n").at(-1));
}

// The git URL installs the last commit, not the working tree.
test.each([
  ["npm pack", pack],
  ["a git URL", () => `git+${pathToFileURL(ROOT)}`],
])("installed from %s, the README's program sells and exits, and the command and the types work", async (_, source) => {
  const folder = await scratchFolder();
  await writeFile(join(folder, "package.json"), JSON.stringify({ name: "shop", type: "module" }));
  await writeFile(join(folder, "sell.js"), README_PROGRAM);
  await writeFile(join(folder, "typed.ts"), TYPED_PROGRAM);
  await run(folder, ["npm", "install", "--prefer-offline", await source(folder)]);

  const env = envOf((await emptyDatabase()).urls);
  expect(await run(folder, [process.execPath, "sell.js"], env)).toContain("confirmed");
  expect(await run(folder, ["npx", "--no", "--", "stockgate", "--help"])).toContain("Usage: stockgate");
  expect(await run(folder, ["npx", "--no", "--", "stockgate", "audit"], env)).toContain("Audited 1 item");
  await run(folder, [
    join(ROOT, "node_modules/.bin/tsc"),
    "--noEmit",
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "typed.ts",
  ]);
});
