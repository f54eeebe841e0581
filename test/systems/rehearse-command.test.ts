import { existsSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { envOf, runCli, scratchFolder, startCli, startServe } from "../support/processes.js";
import { useWorld } from "../support/world.js";
import { launchChromium } from "./programs.js";

const world = useWorld();
const SMALL = "rehearse --buyers 300 --stock 100 --concurrency 32 --hold-ms 300".split(" ");

async function everything() {
  const tables = (await world.sql("show tables")).flatMap(Object.values);
  return Promise.all(tables.map((table) => world.sql("select * from ??", [table])));
}

test("on the user's servers it sells exactly out, and leaves the database as it was, an overdue hold included", async () => {
  await world.lapse(await world.hold(await world.item(5), 1));
  const before = await everything();
  const html = join(await scratchFolder(), "sale.html");
  const { code, stdout } = await runCli([...SMALL, "--html", html], envOf(world.urls));
  expect(stdout).toMatch(
    /300 buyers for 100 units.*p99 ms.*sold_out.*Lock waits.*run the jobs\?.*Sold exactly out: 100 of 100/s,
  );
  expect(code).toBe(0);
  expect(await everything()).toEqual(before);

  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 420, height: 800 } });
  const seen = [];
  page.on("request", (request) => seen.push(request.url()));
  page.on("pageerror", (error) => seen.push(error.message));
  await page.goto(pathToFileURL(html).href);
  expect(await page.locator("main").innerText()).toMatch(/^Sold exactly out.*p99 ms.*reserve\s+replayed/s);
  expect(await page.locator("canvas").count()).toBe(3);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(420);
  expect(seen).toEqual([page.url()]);
});

test("against a gateway's URL it needs the admin key, and that gateway's expiry brings the holds back", async () => {
  const keys = { STOCKGATE_API_KEY: "shop", STOCKGATE_ADMIN_KEY: "admin" };
  const { address } = await startServe(world.urls, keys);
  const html = join(await scratchFolder(), "sale.html");
  const args = [...SMALL, "--url", address, "--rate", "1000", "--abandon", "50", "--double-click", "100", "--json"];
  expect(await runCli([...args, "--html", html], { STOCKGATE_ADMIN_KEY: "shop" })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/admin key/),
  });
  expect(existsSync(html)).toBe(false);
  const { stdout, stderr } = await runCli(args, keys);
  expect(stderr).not.toContain("Warning");
  const report = JSON.parse(stdout);
  expect(report.outcomes.reserve.replayed).toBeGreaterThan(50);
  expect(report).toMatchObject({
    verdict: { code: "sold_out_exactly" },
    notes: [],
    latencies: { reserve: { count: 600 } },
  });
  expect(report.abandoned).toBeGreaterThan(30);
  expect(
    (await world.gateway.events.list()).events.filter((event) => JSON.stringify(event).includes("rehearsal")),
  ).toEqual([]);
});

test("Ctrl-C ends the crowd, and the item is still deleted", async () => {
  const running = startCli(["rehearse", "--rate", "50", "--json"], { MYSQL_URL: world.urls.mysql });
  const rehearsals = () => world.sql("select sku from sg_items where rehearsal_until is not null");
  await expect.poll(rehearsals).toHaveLength(1);
  running.child.kill("SIGINT");
  const { code, stdout, stderr } = await running.ended;
  expect(stderr).toMatch(/without Redis.*only 3,000 buyers can come in 60 s/s);
  expect([code, JSON.parse(stdout).verdict.code, await rehearsals()]).toEqual([1, "cut_short", []]);
});
