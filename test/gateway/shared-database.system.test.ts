import { symlink } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { migrate } from "../../src/index.js";
import { toolOf, writeFiles } from "../support/apps.js";
import { examplesIn } from "../support/docs.js";
import { envOf, ROOT, scratchFolder, start } from "../support/processes.js";
import { emptyDatabase } from "../support/world.js";

const CONFIG = examplesIn("docs/library.md", "ts").find((example) => example.includes("drizzle-kit"));
const SCHEMA = `import { int, mysqlTable } from "drizzle-orm/mysql-core";
export const orders = mysqlTable("orders", { id: int().primaryKey(), cents: int() });`;

/** The tables of a migrated database, before and after a shop pushes its own schema there. */
async function pushWith(config) {
  const { urls, sql } = await emptyDatabase();
  await migrate(urls);
  await sql("create table orders (id int primary key)");
  const tables = async () => (await sql("show tables")).flatMap(Object.values);
  const before = await tables();
  const shop = await scratchFolder();
  await symlink(join(ROOT, "node_modules"), join(shop, "node_modules"));
  await writeFiles(shop, { "drizzle.config.ts": config, "src/schema.ts": SCHEMA });
  const { stdout, stderr } = await start(toolOf("drizzle-kit"), ["push", "--force"], envOf(urls), { cwd: shop }).ended;
  return { before, after: await tables(), columns: await sql("show columns from orders"), output: stdout + stderr };
}

test("with the docs' settings, drizzle-kit push changes the shop's table and keeps every one of ours", async () => {
  const { before, after, columns, output } = await pushWith(CONFIG);
  expect(columns, output).toHaveLength(2);
  expect(before).toContain("sg_migrations");
  expect(after).toEqual(before);
});

test("without their filter it drops nothing, and its error names the filter", async () => {
  const { before, after, output } = await pushWith(CONFIG.replace(/tablesFilter.*/, ""));
  expect(after).toEqual(before);
  expect(output).toContain("add_tablesFilter_!sg_*_to_drizzle_config");
});
