import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { STATUS_OF } from "../../src/http/problem.js";
import { migrate } from "../../src/index.js";
import { exampleIn, examplesIn, README_PROGRAM, readPage } from "../support/docs.js";
import { envOf, ROOT, start, startServe } from "../support/processes.js";
import { emptyDatabase } from "../support/world.js";

const runProgram = (program, { urls }) =>
  start(process.execPath, ["--input-type=module", "--eval", program], envOf(urls), { cwd: ROOT }).ended;

test("the README's program fits in ten lines, sells an item and exits, as often as it is run", async () => {
  expect(README_PROGRAM.trim().split("\n").length).toBeLessThanOrEqual(10);
  const database = await emptyDatabase();
  for (const _run of [1, 2]) {
    const ended = await runProgram(README_PROGRAM, database);
    expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("confirmed"), stderr: "" });
  }
  expect(await database.sql("select status from sg_reservations")).toEqual([{ status: "confirmed" }]);
});

test("the library page's program prints what its comments say", async () => {
  const ended = await runProgram(exampleIn("docs/library.md", "js"), await emptyDatabase());
  expect(ended).toEqual({ code: 0, stdout: "confirmed\n4997\n", stderr: "" });
});

test.each(examplesIn("docs/recipes.md", "js").map((program, index) => [index + 1, program]))(
  "recipe %i prints what its comments say",
  async (_, program) => {
    const database = await emptyDatabase();
    await migrate(database.urls);
    const said = Array.from(program.matchAll(/console\.log.*\/\/ (.*)/g), ([, line]) => `${line}\n`).join("");
    expect(said).not.toBe("");
    expect(await runProgram(program, database)).toEqual({ code: 0, stdout: said, stderr: "" });
  },
);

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
  const pages = ["README.md", ...files.filter((file) => file.endsWith(".md"))];
  const anchorsOf = (page) =>
    Array.from(readPage(page).matchAll(/^#+ (.*)$/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const anchors = pages.flatMap((page) => anchorsOf(page).map((anchor) => `${page}#${anchor}`));
  const targets = ["README.md", ...files, ...anchors];
  const links = pages.flatMap((page) =>
    Array.from(readPage(page).matchAll(/\]\((?!http)([^)]+)\)/g), ([, link]) =>
      link.startsWith("#") ? page + link : join(dirname(page), link),
    ),
  );
  expect(links).toEqual(expect.arrayContaining(files));
  expect(links.filter((link) => !targets.includes(link))).toEqual([]);
});
