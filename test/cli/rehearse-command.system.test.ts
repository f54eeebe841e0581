import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { envOf, runCli, scratchFolder, startCli, startServe } from "../support/processes.js";
import { launchChromium } from "../support/programs.js";
import { useWorld } from "../support/world.js";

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
  const keys = { STOCKGATE_API_KEY: "key-of-the-web-shop", STOCKGATE_ADMIN_KEY: "key-of-the-admin" };
  const { address } = await startServe(world.urls, keys);
  const html = join(await scratchFolder(), "sale.html");
  const args = [...SMALL, "--url", address, "--rate", "1000", "--abandon", "50", "--double-click", "100", "--json"];
  expect(await runCli([...args, "--html", html], { STOCKGATE_ADMIN_KEY: keys.STOCKGATE_API_KEY })).toMatchObject({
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

const QUEUED = [...SMALL, "--seats", "--walk-away", "30", "--absent-after-ms", "1500", "--json"];

function expectFairSellOut({ stdout, stderr }) {
  const { verdict, queue } = JSON.parse(stdout);
  expect(verdict, stderr).toMatchObject({ code: "sold_out_exactly", problems: [] });
  expect(queue).toMatchObject({ joined: 300, failed: 0, overtaken: 0, jumpers: 3, jumped: 0 });
  expect(queue.walkedAway).toBeCloseTo(90, -1);
  expect(queue.walkedAway + queue.turns + queue.leftWithout).toBe(300);
}

test("with a queue and seats it sells out in order with no job running, and leaves nothing", async () => {
  const before = await everything();
  expectFairSellOut(await runCli([...QUEUED, "--pay", "97"], envOf(world.urls)));
  expect(await everything()).toEqual(before);
});

test("with a queue and seats against a URL, the gateway's stats lead to both", async () => {
  const { address, request } = await startServe(world.urls);
  const running = runCli([...QUEUED, "--url", address], {});
  const activeSkus = async () => (await request("GET", "/v1/stats")).body.activeSkus;
  await expect.poll(activeSkus, { interval: 100 }).toHaveLength(1);
  const [sku] = await activeSkus();
  expect((await request("GET", `/v1/queues/${sku}`)).body).toMatchObject({ skus: [sku], grants: "turn" });
  expect((await request("GET", `/v1/items/${sku}/units`)).body.units).toHaveLength(100);
  expectFairSellOut(await running);
});

test("when the gateway is killed, the report has what was measured so far, its date and its target", async () => {
  const { address, child } = await startServe(world.urls);
  const html = join(await scratchFolder(), "sale.html");
  const running = runCli([...SMALL, "--url", address, "--rate", "150", "--html", html], {});
  const sales = "select 1 from sg_reservations where payment_id is not null";
  await expect.poll(async () => (await world.sql(sales)).length).toBeGreaterThan(10);
  child.kill("SIGKILL");
  const { code, stdout } = await running;
  expect(stdout).toMatch(
    /reserve +│ ok.*unavailable.*could not be deleted.*could not be checked.*No gateway answered/s,
  );
  const heading = new RegExp(`Rehearsed on \\d{4}-\\d\\d-\\d\\d at [\\d:]+ UTC, against ${address}\\.`);
  for (const text of [stdout, readFileSync(html, "utf8")]) expect(text).toMatch(heading);
  expect(code).toBe(1);
  expect(await world.gateway.rehearsals.end(/"(rehearsal-\w+)"/.exec(stdout)[1])).toEqual({ ok: true });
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

test("with --keep the verdict comes first, an order can then be refunded, and Ctrl-C deletes the item", async () => {
  const { address, request } = await startServe(world.urls);
  const running = startCli([...SMALL, "--url", address, "--pay", "100", "--seats", "--keep", "--json"], {});
  let said = "";
  running.child.stderr.on("data", (text) => {
    said += text;
  });
  await expect.poll(() => said).toContain("Press Ctrl-C");
  const [sku] = /rehearsal-\w+/.exec(said);
  const [{ id }] = (await request("GET", `/v1/reservations?sku=${sku}&status=confirmed`)).body.reservations;
  expect(await world.gateway.refund(id, { idempotencyKey: "kept", all: true })).toMatchObject({ ok: true });
  expect(await world.gateway.items.get(sku)).toMatchObject({ sold: 99 });
  running.child.kill("SIGINT");
  const { code, stdout } = await running.ended;
  expect([code, JSON.parse(stdout).verdict.code]).toEqual([0, "sold_out_exactly"]);
  expect(await world.gateway.items.get(sku)).toBeNull();
});
