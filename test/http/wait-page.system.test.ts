import { pino } from "pino";
import { beforeAll, expect, onTestFinished, test } from "vitest";
// The built server, since a browser needs the page's script compiled.
import { createPublicServer } from "../../dist/http/public-server.js";
import { envOf, httpClient, runCli, startServe } from "../support/processes.js";
import { launchChromium } from "../support/programs.js";
import { together, useWorld } from "../support/world.js";

const world = useWorld();
let browser = null;

beforeAll(async () => {
  browser = await launchChromium();
  return () => browser.close();
});

async function servePublic(gateway) {
  const log = [];
  const app = await createPublicServer({
    gateway,
    logger: pino({ level: "trace" }, { write: (line) => log.push(line) }),
  });
  onTestFinished(() => app.close());
  const address = await app.listen({ host: "127.0.0.1", port: 0 });
  return { address, log, ...httpClient(address) };
}

/** The test fails on a script error, a policy breach or a request for anything but the page, its entry and `allowed`. */
async function openPage(url, allowed?, before?) {
  const page = await browser.newPage({ viewport: { width: 390, height: 700 } });
  page.setDefaultTimeout(10_000);
  const faults = [];
  const expected = [url, url.replace("/wait/", "/entries/"), allowed];
  page.on("request", (request) => expected.includes(request.url()) || faults.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().startsWith("Failed to load resource") || faults.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await before?.(page);
  await page.goto(url);
  return {
    page,
    async shows(pattern) {
      await expect.poll(() => page.locator("main").innerText(), { interval: 50 }).toMatch(pattern);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    },
    becomeVisible: () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange"))),
    progress: () => page.getByRole("progressbar").evaluate((bar) => bar.value),
  };
}

test("a fan sees their place move, through a reload and a lost connection, and is sent to the shop with no Referer", async () => {
  const gateway = await world.open({ jobs: true });
  const { address } = await servePublic(gateway);
  // The browser is answered in its stead.
  const shopUrl = `${(await servePublic(gateway)).address}/shop`;
  const name = `<img src=x onerror=alert(1)>${"W".repeat(60)}`;
  const settings = { grants: "turn", maxActive: 0, absentAfterMs: 0, returnUrl: shopUrl };
  await gateway.queues.create({ name, skus: [await world.item(5)], ...settings });
  await together(9, (userId) => gateway.queues.join(name, { userId }));
  const { token } = (await gateway.queues.join(name, { userId: "fan" })).entry;

  const arrivals = [];
  const atShop = (route) => arrivals.push(route.request().headers()) && route.fulfill({ body: "The shop" });
  const { page, shows, progress } = await openPage(`${address}/wait/${token}`, shopUrl, (page) =>
    page.route(shopUrl, atShop),
  );
  await shows(/in the queue.*Your place\s+10\s+9 people are ahead.*cannot tell yet/s);
  expect(await page.locator("#queue").innerText()).toBe(name);
  const atFirst = await progress();

  await together(5, (user) => gateway.queues.leave(name, user));
  await shows(/4 people are ahead/);
  expect(await page.getByRole("status").innerText(), "It does not read out every step.").toContain("Your place is 10.");
  const later = await progress();
  expect(later).toBeGreaterThan(atFirst);
  await page.reload();
  await shows(/4 people are ahead/);
  expect(await progress()).toBe(later);

  await page.context().setOffline(true);
  await shows(/4 people are ahead.*connection is lost/s);
  await gateway.queues.update(name, { maxActive: 5 });
  await page.context().setOffline(false);
  await page.waitForURL(shopUrl);
  expect(arrivals).toHaveLength(1);
  expect(arrivals[0].referer).toBeUndefined();
});

test("it says why it waits and how it ended, and polls at once when it is seen again", async () => {
  const waiting = { queue: "Tour", state: "waiting", grants: "turn", position: 1200, reason: "others_ahead" };
  const times = { now: "2030-01-01T10:00:00Z", drawAt: "2030-01-01T13:00:00Z", pollAfterMs: 600_000 };
  let entry = { ...waiting, ...times, estimatedWaitMs: 1_310_000 };
  const { address } = await servePublic({ queues: { entryByToken: async () => entry } });
  const { shows, becomeVisible } = await openPage(`${address}/wait/${"t".repeat(24)}`);
  await shows(/1,200.*about 20 minutes/s);

  const over = { position: null, reason: null, grantedUntil: "2030-01-01T10:05:00Z" };
  for (const [change, pattern] of [
    [{ reason: "draw", position: null }, /in the draw.*about 3 hours/s],
    [{ reason: "too_few_units" }, /other people's carts/],
    [{ reason: "too_few_units", grants: "hold" }, /waiting list.*not enough.*close this page/s],
    [{ reason: "sold_out" }, /Sold out/],
    [{ reason: "paused" }, /paused/],
    [{ reason: "not_open" }, /not opened/],
    [{ reason: "closed" }, /has closed/],
    [{ ...over, state: "granted" }, /your turn.*about 5 minutes/s],
    [{ ...over, state: "granted", grants: "hold" }, /held for you/],
    [{ ...over, state: "done", returnUrl: "https://shop.example/" }, /had your turn.*Go to the shop/s],
    [{ ...over, state: "lapsed" }, /time ran out/],
    [{ ...over, state: "lapsed", grantedUntil: null }, /wait has ended/],
    [{ ...over, state: "left" }, /have left/],
    [null, /cannot find your place/],
  ]) {
    entry = change && { ...waiting, ...times, estimatedWaitMs: null, ...change };
    await becomeVisible();
    await shows(pattern);
  }
});

test("it polls after pollAfterMs, with jitter, and never has two polls planned", async () => {
  const entry = { state: "waiting", position: 1, estimatedWaitMs: null, pollAfterMs: 500_000 };
  const { address } = await servePublic({ queues: { entryByToken: async () => entry } });
  const watchTimers = () => {
    const [set, clear] = [window.setTimeout, window.clearTimeout];
    window.planned = new Map();
    window.setTimeout = (task, ms) => {
      const id = set(task, ms);
      window.planned.set(id, ms);
      return id;
    };
    window.clearTimeout = (id) => window.planned.delete(id) && clear(id);
  };
  const { page, becomeVisible } = await openPage(`${address}/wait/t`, null, (page) => page.addInitScript(watchTimers));
  const planned = () => page.evaluate(() => [...window.planned.values()]);
  const delays = new Set();
  for (const _poll of [1, 2, 3]) {
    await Promise.all([becomeVisible(), becomeVisible()]);
    await expect.poll(planned).toEqual([expect.toSatisfy((ms) => ms >= 500_000 && ms <= 600_000)]);
    delays.add((await planned())[0]);
  }
  expect(delays.size).toBe(3);
});

test("in an outage the page still loads, and neither the reply nor the log has the cause's words or the token", async () => {
  const token = "s".repeat(24);
  const entryByToken = () => Promise.reject(new Error(`db.internal failed for ${token}`));
  const { address, request, log } = await servePublic({ queues: { entryByToken } });
  const reply = await request("GET", `/entries/${token}`);
  expect(reply).toMatchObject({ status: 503, headers: { "retry-after": "1", "cache-control": "no-store" } });
  await (await openPage(`${address}/wait/${token}`)).shows(/connection is lost/);
  expect(log.join()).toContain("poll failed");
  expect(JSON.stringify([reply, log])).not.toMatch(new RegExp(`db.internal|${token}`));
});

test("serve opens the public port, which needs no key and serves nothing else", async () => {
  const env = { STOCKGATE_PUBLIC_PORT: "0", STOCKGATE_ADMIN_KEY: "key-of-the-admin", LOG_LEVEL: "trace" };
  const service = await startServe(world.urls, env);
  const [, address] = await service.waitFor(/pages are at (\S+)\/wait/);
  const { request } = httpClient(address);
  await world.gateway.queues.create({ name: "public", skus: [await world.item(0)], grants: "turn" });
  const { token } = (await world.gateway.queues.join("public", { userId: "secret-user" })).entry;

  const polled = await request("GET", `/entries/${token}`);
  expect(polled).toMatchObject({ status: 200, body: { position: 1, reason: "sold_out" } });
  expect(JSON.stringify(polled)).not.toMatch(new RegExp(`secret-user|${token}`));
  const page = await fetch(`${address}/wait/${token}`);
  expect((await page.text()).length).toBeLessThan(14_000);
  for (const headers of [polled.headers, Object.fromEntries(page.headers)])
    expect(headers).toMatchObject({ "cache-control": "no-store", "referrer-policy": "no-referrer" });

  expect(await request("GET", `/entries/${"x".repeat(24)}`)).toMatchObject({ status: 404, code: "unknown_entry" });
  expect((await fetch(`${address}/wait/short`)).status).toBe(404);
  const admin = { authorization: "Bearer key-of-the-admin" };
  const others = ["/", "/v1/items", "/metrics", "/console", "/openapi.json", "/healthz", `/entries/${token}%zz`];
  for (const path of [...others, `/entries/${token.repeat(9)}`])
    expect(await request("GET", path, undefined, admin), path).toMatchObject({ status: 404, code: "not_found" });
  expect(await request("POST", `/entries/${token}`, {})).toMatchObject({
    status: 404,
    headers: { connection: "close" },
  });
  expect((await service.request("GET", `/entries/${token}`)).status).toBe(404);
  expect(service.output.stdout).not.toContain(token);

  const taken = { ...envOf(world.urls), PORT: "0", STOCKGATE_PUBLIC_PORT: new URL(address).port };
  const [second, wrong] = await Promise.all([
    runCli(["serve", "--no-keys"], taken),
    runCli(["serve"], { STOCKGATE_PUBLIC_PORT: "x" }),
  ]);
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining("Set STOCKGATE_PUBLIC_PORT to another") });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("STOCKGATE_PUBLIC_PORT must be") });
});
