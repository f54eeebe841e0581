import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { exampleIn, readPage } from "../../support/docs.js";
import { envOf, ROOT, start } from "../../support/processes.js";
import { useWorld } from "../../support/world.js";

const PAGE = "docs/locks.md";
const world = useWorld();
const recipes = Array.from(readPage(PAGE).matchAll(/^### ([^\n]+)\n[^#]*?```js\n(.*?)```/gms), ([, ...parts]) => parts);

/** What each recipe must leave in the database. */
const AFTERWARDS = {
  "Payment callback": ["select cents from wallets where id = 3", [{ cents: 500 }]],
  "Single-use coupon code": ["select code from redemptions", [{ code: "SPRING" }]],
  "Transfer between two accounts": ["select cents from wallets where id < 3", [{ cents: 0 }, { cents: 2000 }]],
  "An order's status": ["select status, tracking from orders", [{ status: "finished", tracking: "TR-7" }]],
};

beforeAll(async () => {
  for (const statement of exampleIn(PAGE, "sql").trim().split("\n")) await world.sql(statement);
});

test("each recipe prints what its comments say, and leaves the right rows", async () => {
  expect(recipes.map(([title]) => title)).toEqual(Object.keys(AFTERWARDS));
  const check = async ([title, program]) => {
    const args = ["--input-type=module", "--eval", program];
    const ended = await start(process.execPath, args, envOf(world.urls), { cwd: ROOT }).ended;
    const stdout = Array.from(program.matchAll(/^console\.log.*; \/\/ (.*\n)/gm), ([, line]) => line).join("");
    expect(ended, title).toEqual({ code: 0, stdout, stderr: "" });
    const [query, rows] = AFTERWARDS[title];
    expect(await world.sql(query), title).toEqual(rows);
  };
  await Promise.all(recipes.map(check));
});

test("rows, ids, states, events and contexts are typed", async () => {
  const args = [
    "--ignoreConfig",
    "--noEmit",
    "--strict",
    "--skipLibCheck",
    "--module",
    "nodenext",
    "test/features/locks/typed.ts",
  ];
  const ended = await start(join(ROOT, "node_modules/.bin/tsc"), args, {}, { cwd: ROOT }).ended;
  expect(ended).toEqual({ code: 0, stdout: "", stderr: "" });
});
