import axe from "axe-core";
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

async function servePublic(gateway, origins?) {
  const log = [];
  const app = await createPublicServer({
    gateway,
    origins,
    logger: pino({ level: "trace" }, { write: (line) => log.push(line) }),
  });
  onTestFinished(() => app.close());
  const address = await app.listen({ host: "127.0.0.1", port: 0 });
  return { address, log, ...httpClient(address) };
}

/** The test fails on a script error, a policy breach or a request for anything but the page, its entry and `allowed`. */
async function openPage(url, allowed?, before?, locale = "en-US") {
  const page = await browser.newPage({ viewport: { width: 320, height: 700 }, locale, timezoneId: "Asia/Tokyo" });
  page.setDefaultTimeout(10_000);
  const faults = [];
  const entryUrl = url.replace("/wait/", "/entries/");
  const expected = [url, entryUrl, `${entryUrl}?peek=true`, allowed];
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
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);
    },
    becomeVisible: () => page.evaluate(() => document.dispatchEvent(new Event("visibilitychange"))),
    setHidden: (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value),
    async isAccessible() {
      await page.evaluate(axe.source);
      for (const width of [1360, 390, 320]) {
        await page.setViewportSize({ width, height: 700 });
        expect((await page.evaluate(() => window.axe.run({ preload: false }))).violations).toEqual([]);
        expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
      }
    },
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
  await shows(/queue is on hold.*Your place\s+10\s+People ahead of you: 9/s);
  expect(await page.locator("#queue").innerText()).toBe(name);
  expect(await page.locator("#spoken").textContent()).toContain("Your place: 10.");
  const atFirst = await progress();

  await together(5, (user) => gateway.queues.leave(name, user));
  await shows(/ahead of you: 4/);
  expect(await page.locator("#spoken").textContent(), "It reads out neither every step nor an old one.").toBe("");
  const later = await progress();
  expect(later).toBeGreaterThan(atFirst);
  await page.reload();
  await shows(/ahead of you: 4/);
  expect(await progress()).toBe(later);

  await page.context().setOffline(true);
  await shows(/ahead of you: 4.*connection is lost/s);
  await gateway.queues.update(name, { maxActive: 5 });
  await page.context().setOffline(false);
  await page.waitForURL(shopUrl);
  expect(arrivals).toHaveLength(1);
  expect(arrivals[0].referer).toBeUndefined();
});

test("a hidden tab keeps its place and not its turn, and the page goes on after its entry has ended", async () => {
  const gateway = await world.open({ jobs: true });
  const { address } = await servePublic(gateway);
  const [name, sku] = ["hidden", await world.item(1)];
  await gateway.queues.create({ name, skus: [sku], grants: "turn", maxActive: 0, absentAfterMs: 1500 });
  const { token } = (await gateway.queues.join(name, { userId: "fan" })).entry;
  const { page, shows, setHidden } = await openPage(`${address}/wait/${token}`);
  await shows(/on hold/);
  await setHidden(true);
  await page.waitForRequest(/peek=true/);
  await gateway.queues.update(name, { maxActive: 1 });
  await expect.poll(() => page.title()).toMatch(/came and went/);
  await gateway.queues.update(name, { maxActive: 0 });
  await setHidden(false);
  await expect.poll(() => gateway.queues.get(name)).toMatchObject({ counts: { waiting: 1, absent: 0 } });
  await page.reload();
  await shows(/came and went.*Nobody is ahead.*you keep your place/s);
  await gateway.queues.leave(name, "fan");
  await shows(/have left/);
  await gateway.queues.join(name, { userId: "fan" });
  await shows(/Nobody is ahead/);
  expect(await page.getByRole("status").innerText()).toMatch(/on hold[^.]*\.\s*$/);
});

test("it speaks the browser's language, is accessible, and leaves time to read a hold's deadline", async () => {
  const returnUrl = `${(await servePublic({})).address}/shop`;
  const always = { queue: "tour", title: "Die Tour", now: "2030-01-01T10:00:00Z", pollAfterMs: 600_000, returnUrl };
  const waiting = { state: "waiting", grants: "hold", situation: "others_ahead", position: 1200, missedTurn: true };
  let entry = { ...always, ...waiting, estimatedWaitMs: 1_310_000 };
  const { address } = await servePublic({ queues: { entryByToken: async () => entry } });
  const atShop = async (page) => {
    await page.clock.install();
    await page.route(returnUrl, (route) => route.fulfill({ body: "The shop" }));
  };
  const url = `${address}/wait/${"t".repeat(24)}`;
  const { page, shows, becomeVisible, isAccessible } = await openPage(url, returnUrl, atShop, "de-DE");
  await shows(/Die Tour.*1\.200.*etwa 20 Minuten/s);
  await isAccessible();

  const grantedUntil = "2030-01-01T11:00:00Z";
  entry = { ...entry, state: "granted", situation: "paused", grants: "turn", position: null, grantedUntil };
  await becomeVisible();
  await shows(/unterbrochen/);
  entry = { ...entry, situation: "hold", grants: "hold" };
  await becomeVisible();
  await shows(/Bezahlen Sie bis 1\. Januar.*20:00/);
  await isAccessible();
  await page.keyboard.press("Tab");
  expect(await page.locator(":focus").innerText()).toBe("Zum Shop");
  await page.clock.fastForward(8000);
  await page.evaluate(() => void setTimeout(() => window.dispatchEvent(new Event("online"))));
  await page.waitForURL(returnUrl);
});

test("a damaged link leads to the page, and only the listed sites may read an entry", async () => {
  const token = "t".repeat(24);
  const entryByToken = async (given) => (given === token ? { state: "waiting", locale: "ja" } : null);
  const { address } = await servePublic({ queues: { entryByToken } }, ["https://shop.example"]);
  for (const more of ["", "/", "%", ".", "/a/b", "%20", "?from=mail", ")".repeat(200)]) {
    const reply = await fetch(`${address}/wait/${token}${more}`, { headers: { "accept-language": "de" } });
    expect([reply.status, new URL(reply.url).pathname], more).toEqual([200, `/wait/${token}`]);
    expect(await reply.text()).toContain('<html lang="ja">');
  }
  for (const path of ["/", "/wait", "/wait/", "/wait/%", "/wait/short/"]) {
    const reply = await fetch(address + path);
    expect([reply.status, await reply.text()], path).toEqual([404, expect.stringContaining('"isUnknown":true')]);
  }
  await (await openPage(`${address}/`)).shows(/cannot find your place/);

  const allowed = async (origin, given) =>
    (await fetch(`${address}/entries/${given}`, { headers: { origin } })).headers.get("access-control-allow-origin");
  for (const given of [token, "unknown"])
    expect(await allowed("https://shop.example", given)).toBe("https://shop.example");
  expect(await allowed("https://other.example", token)).toBeNull();
});

test("it polls after pollAfterMs, with jitter, and never has two polls planned", async () => {
  const entry = {
    state: "waiting",
    situation: "others_ahead",
    position: 1,
    estimatedWaitMs: null,
    pollAfterMs: 500_000,
  };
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
  const env = {
    STOCKGATE_PUBLIC_PORT: "0",
    STOCKGATE_ADMIN_KEY: "key-of-the-admin",
    LOG_LEVEL: "trace",
    STOCKGATE_PUBLIC_ORIGINS: "https://a.example, https://Shop.example/",
  };
  const service = await startServe(world.urls, env);
  const [, address] = await service.waitFor(/pages are at (\S+)\/wait/);
  const { request } = httpClient(address);
  await world.gateway.queues.create({ name: "public", skus: [await world.item(0)], grants: "turn" });
  const { token } = (await world.gateway.queues.join("public", { userId: "secret-user" })).entry;

  const polled = await request("GET", `/entries/${token}`, undefined, { origin: "https://shop.example" });
  expect(polled.headers["access-control-allow-origin"]).toBe("https://shop.example");
  expect(polled).toMatchObject({ status: 200, body: { position: 1, reason: "sold_out" } });
  expect(JSON.stringify(polled)).not.toMatch(new RegExp(`secret-user|${token}`));
  const page = await fetch(`${address}/wait/${token}`);
  expect((await page.text()).length).toBeLessThan(14_000);
  for (const headers of [polled.headers, Object.fromEntries(page.headers)])
    expect(headers).toMatchObject({ "cache-control": "no-store", "referrer-policy": "no-referrer" });

  expect(await request("GET", `/entries/${"x".repeat(24)}`)).toMatchObject({ status: 404, code: "unknown_entry" });
  expect((await fetch(`${address}/wait/short`)).status).toBe(404);
  const admin = { authorization: "Bearer key-of-the-admin" };
  const others = ["/v1/items", "/metrics", "/console", "/openapi.json", "/healthz", `/entries/${token}%zz`];
  for (const path of [...others, `/entries/${token.repeat(9)}`])
    expect(await request("GET", path, undefined, admin), path).toMatchObject({ status: 404, code: "not_found" });
  expect(await request("POST", `/entries/${token}`, {})).toMatchObject({
    status: 404,
    headers: { connection: "close" },
  });
  expect((await service.request("GET", `/entries/${token}`)).status).toBe(404);
  expect(service.output.stdout).not.toContain(token);

  const taken = { ...envOf(world.urls), PORT: "0", STOCKGATE_PUBLIC_PORT: new URL(address).port };
  const [second, wrong, anySite] = await Promise.all([
    runCli(["serve", "--no-keys"], taken),
    runCli(["serve"], { STOCKGATE_PUBLIC_PORT: "x" }),
    runCli(["serve", "--no-keys"], { STOCKGATE_PUBLIC_ORIGINS: "*" }),
  ]);
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining("Set STOCKGATE_PUBLIC_PORT to another") });
  expect(anySite).toMatchObject({ code: 2, stderr: expect.stringContaining("STOCKGATE_PUBLIC_ORIGINS must be") });
  expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining("STOCKGATE_PUBLIC_PORT must be") });
});
