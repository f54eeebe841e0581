import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { STATUS_OF } from "../../src/http/problem.js";
import { migrate } from "../../src/index.js";
import { exampleIn, examplesIn, README_PROGRAM, readPage, runProgram, saidBy } from "../support/docs.js";
import { envOf, ROOT, scratchFolder, start, startCli, startServe } from "../support/processes.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { emptyDatabase } from "../support/world.js";

test("the README's program fits in ten lines, sells an item and exits, as often as it is run", async () => {
  expect(README_PROGRAM.trim().split("\n").length).toBeLessThanOrEqual(10);
  const database = await emptyDatabase();
  for (const _run of [1, 2]) {
    const ended = await runProgram(README_PROGRAM, database);
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("confirmed"), stderr: "" });
  }
  expect(await database.sql("select status from sg_reservations")).toEqual([{ status: "confirmed" }]);
});

test("the README's writer stores an order row with its sale", async () => {
  const database = await emptyDatabase();
  await runProgram(README_PROGRAM, database);
  for (const _run of [1, 2]) {
    const ended = await runProgram(examplesIn("README.md", "js")[1], database);
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("4900"), stderr: "" });
  }
  const sales = await database.sql(
    "select bin_to_uuid(id) as id, 4900 as cents from sg_reservations where user_id = '7'",
  );
  expect(await database.sql("select * from sneaker_orders")).toEqual([sales[0]]);
});

test("the first sale prints what its comments say", async () => {
  const program = exampleIn("docs/first-sale.md", "js");
  expect(saidBy(program)).not.toBe("");
  expect(await runProgram(program, await emptyDatabase())).toEqual({ code: 0, stdout: saidBy(program), stderr: "" });
});

/** A recipe may make more databases, whose names begin with that of its own. */
async function dropOffspring({ name, urls, sql }) {
  for (const row of await sql("show databases like ?", [`${name}\\_%`]))
    await (await createScratchDatabase(urls, Object.values(row)[0])).drop();
}

const recipes = readPage("docs/recipes.md")
  .split("\n## ")
  .filter((section) => section.includes("```js\n"));

test.each(recipes.map((recipe) => [recipe.split("\n")[0], recipe]))(
  "%s prints what its comments say",
  async (_, recipe) => {
    const blockOf = (language) => recipe.split(`\`\`\`${language}\n`)[1]?.split("```")[0] ?? "";
    const [database, cwd] = [await emptyDatabase(), await scratchFolder()];
    onTestFinished(() => dropOffspring(database));
    await migrate(database.urls);
    writeFileSync(join(cwd, /`(\w+\.csv)`/.exec(recipe)?.[1] ?? "unused"), blockOf("csv"));
    for (const [, command] of blockOf("sh").matchAll(/^stockgate (.*)$/gm))
      expect(await startCli(command.split(" "), envOf(database.urls), { cwd }).ended).toMatchObject({ code: 0 });
    const program = blockOf("js");
    expect(saidBy(program)).not.toBe("");
    expect(await runProgram(program, database)).toEqual({ code: 0, stdout: saidBy(program), stderr: "" });
  },
);

const EXAMPLES = ["examples/shop/main.js", "examples/theatre/main.js", "examples/drop/main.js"];

test.each(EXAMPLES)("%s prints what its comments say", async (path) => {
  const ended = await start(process.execPath, [path], envOf((await emptyDatabase()).urls), { cwd: ROOT }).ended;
  expect(ended).toEqual({ code: 0, stdout: saidBy(readPage(path)), stderr: "" });
});

test("the box office's recipes print what their comments say", async () => {
  const [program, database] = [examplesIn("docs/box-office.md", "js").join(""), await emptyDatabase()];
  await migrate(database.urls);
  expect(saidBy(program)).not.toBe("");
  expect(await runProgram(program, database)).toEqual({ code: 0, stdout: saidBy(program), stderr: "" });
});

test("every source file that the manual sends a reader to exists", () => {
  const pages = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
  const named = pages.flatMap((page) => readPage(`docs/${page}`).match(/(?<=`)[\w-]+\/[\w./-]+\.ts(?=`)/g) ?? []);
  expect(named).toContain("engine/round.ts");
  const exists = (path) => existsSync(join(ROOT, path)) || existsSync(join(ROOT, "src", path));
  // The reader of "How to add an operation" creates these.
  expect(named.filter((path) => !exists(path) && !path.includes("set-metadata"))).toEqual([]);
});

test("the HTTP page has every route, and every code under its status", async () => {
  const { urls } = await emptyDatabase();
  await migrate(urls);
  const { paths } = (await (await startServe(urls)).request("GET", "/openapi.json")).body;
  const served = Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path}`),
  );
  const page = readPage("docs/http.md");
  const listed = Array.from(page.matchAll(/^\| `([A-Z]+ \/\S+)`/gm), ([, route]) => route);
  expect(listed.sort()).toEqual([...served, "GET /openapi.json"].sort());

  const { not_migrated: _onlyAtStart, deadlock: _onlyInTheLibrary, ...statuses } = STATUS_OF;
  for (const [code, status] of Object.entries(statuses)) expect(page).toMatch(new RegExp(`\\| ${status}.*\`${code}\``));
});

test("every link between pages leads to a page and a heading", () => {
  const files = readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`);
  const pages = ["README.md", "CHANGELOG.md", ...files.filter((file) => file.endsWith(".md"))];
  const anchorsOf = (page) =>
    Array.from(readPage(page).matchAll(/^#+ (.*)$/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const anchors = pages.flatMap((page) => anchorsOf(page).map((anchor) => `${page}#${anchor}`));
  const targets = ["README.md", "CHANGELOG.md", "examples/shop/shop.js", ...EXAMPLES, ...files, ...anchors];
  const links = pages.flatMap((page) =>
    Array.from(readPage(page).matchAll(/\]\((?!http)([^)]+)\)/g), ([, link]) =>
      link.startsWith("#") ? page + link : join(dirname(page), link),
    ),
  );
  expect(links).toEqual(expect.arrayContaining(files));
  expect(links.filter((link) => !targets.includes(link))).toEqual([]);
});
