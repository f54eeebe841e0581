import { setTimeout as sleep } from "node:timers/promises";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { order, together, useWorld } from "../support/world.js";
import { openConsole } from "./console-page.js";
import { launchChromium } from "./programs.js";

const ADMIN_KEY = "admin-".repeat(6);
const SHOP_KEY = "shop-".repeat(6);
const MARKUP = '<img src=x onerror="alert(1)">/?#%';

let browser: Browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

describe("during a sale", () => {
  const world = useWorld();

  test("it shows the sale, the health lines and a lock wait, and pauses the item", async () => {
    const items = [
      { sku: "arena-floor", stock: 6000, category: "tickets", shards: 16 },
      { sku: "arena-vip", stock: 400, category: "tickets", shards: 8 },
      { sku: "sneaker-drop", stock: 40_000, category: "shoes", shards: 32 },
      { sku: "welcome-coupon", stock: 5000, category: "coupons", shards: 16, paused: true },
    ];
    for (const item of items) await world.gateway.items.create(item);
    const { page, gateway, textOf, rowOf, figureOf } = await openConsole(browser, world);
    await expect.poll(() => textOf("#waits")).toContain("Nobody is waiting");

    await world.sql("create table wallets (id int primary key, balance int)");
    await world.sql("insert into wallets values (7, 100)");
    await world.holdOpen("select balance from wallets where id = 7 for update");
    const waiter = await world.pool.getConnection();
    onTestFinished(() => waiter.destroy());
    waiter.query("update wallets set balance = balance - 31415 where id = 7").catch(() => {});

    // Each sale is an ordinary call. The pauses keep the stock from running out before the page has been read.
    const giveUpAt = Date.now() + 40_000;
    let [selling, buyer] = [true, 0];
    const buy = async () => {
      const user = buyer++;
      const sku = user % 10 === 0 ? "arena-vip" : user % 10 === 1 ? "arena-floor" : "sneaker-drop";
      await gateway.reserve(order(sku, Math.floor(Math.random() * 1e6), { confirm: Math.random() < 0.7 }));
    };
    const whileSelling = async (work, pauseMs) => {
      while (selling && Date.now() < giveUpAt) await Promise.all([work(), sleep(pauseMs)]);
    };
    const sale = Promise.all([
      whileSelling(() => together(60, buy), 40),
      whileSelling(
        () => together(2, (key) => gateway.withLock(`${key}`, () => {}, { name: "payout", mode: "observe" })),
        10,
      ),
      whileSelling(() => gateway.withLock("day", () => sleep(60), { name: "invoice", mode: "probe" }), 100),
    ]);
    onTestFinished(() => {
      selling = false;
      return sale;
    });

    await expect.poll(() => figureOf("#sales")).toBeGreaterThan(0);
    await expect.poll(() => figureOf("#p99")).toBeGreaterThan(0);
    await expect.poll(() => textOf("#outcomes")).toMatch(/reserve\s+sold_out/);
    await expect.poll(() => textOf("#health"), { timeout: 30_000 }).toMatch(/payout.*Ready for probe/s);
    expect(await textOf("#health tr:has-text('invoice')")).toMatch(/ms ✗.* of 1,000 attempts/s);
    await expect
      .poll(() => textOf("#waits"))
      .toMatch(/wallets.*balance - \? where id = \?.*idle after.*for update.*open over 1 s/s);
    await expect.poll(() => textOf("#active")).toContain("sneaker-drop");
    expect(await textOf("body")).not.toContain("31415");
    for (const title of ["Sales per second", "Latency", "Outcomes", "Health"]) {
      expect(await textOf(`header:has(h2:has-text('${title}'))`)).toContain("This process only");
    }
    const lastColumnIsDrawn = (canvas) =>
      canvas
        .getContext("2d")
        .getImageData(canvas.width - 8, 0, 1, canvas.height)
        .data.some((value, index, all) => index % 4 === 2 && value - all[index - 2] > 150);
    for (const chart of ["#sales-chart", "#latency-chart"]) {
      await expect.poll(() => page.locator(`${chart} canvas`).evaluate(lastColumnIsDrawn)).toBe(true);
    }
    if (process.env.CONSOLE_SCREENSHOT) {
      await sleep(10_000);
      await page.screenshot({ path: process.env.CONSOLE_SCREENSHOT, fullPage: true });
    }

    await rowOf("sneaker-drop").getByText("Pause").dblclick({ delay: 100 });
    await expect.poll(() => textOf("#outcomes")).toMatch(/reserve\s+paused/);
    selling = false;
    await sale;
    const { available, held, sold, shardStock, paused } = await gateway.items.get("sneaker-drop");
    expect([paused, held > 0, sold > 0]).toEqual([true, true, true]);
    await expect
      .poll(async () => (await rowOf("sneaker-drop").locator("td").allInnerTexts()).slice(1, 5))
      .toEqual(["Paused", ...[available, held, sold].map((units) => units.toLocaleString("en-US"))]);
    const shards = await rowOf("sneaker-drop")
      .locator(".shards i")
      .evaluateAll((bars) => bars.map(({ title }) => title));
    expect(shards.map((title) => Number(title.replace(/.*: |,/g, "")))).toEqual(shardStock);
    await page.setViewportSize({ width: 820, height: 900 });
    expect((await rowOf("sneaker-drop").getByText("Resume").boundingBox()).x).toBeLessThan(760);
    await rowOf("sneaker-drop").getByText("Resume").click();
    await expect.poll(() => gateway.items.get("sneaker-drop")).toMatchObject({ paused: false });
  });
});

describe("as a tool", () => {
  const world = useWorld();

  test("it asks for the admin key, shows nothing without it, and keeps it out of URLs and storage", async () => {
    const sku = await world.item(5);
    const { page, address, urls, textOf } = await openConsole(browser, world, {
      adminKey: ADMIN_KEY,
      apiKey: SHOP_KEY,
    });
    for (const [key, words] of [
      ["wrong", "not the admin key"],
      [SHOP_KEY, "needs the admin key"],
      ["ключ", "not the admin key"],
    ]) {
      await page.getByLabel("Admin key").fill(key);
      await page.keyboard.press("Enter");
      await expect.poll(() => textOf("#key-problem")).toContain(words);
      expect(await page.content()).not.toContain(sku);
    }
    await page.getByLabel("Admin key").fill(ADMIN_KEY);
    await page.keyboard.press("Enter");
    await expect.poll(() => textOf("#items")).toContain(sku);
    const stored = await page.evaluate(() =>
      JSON.stringify([localStorage, sessionStorage, document.cookie, location.href]),
    );
    expect(stored + urls.join()).not.toContain(ADMIN_KEY);

    const { headers, url } = await fetch(`${address}/console/`);
    expect(url).toBe(`${address}/console`);
    expect(headers.get("content-security-policy")).toMatch(
      /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
    );
    expect(headers.get("content-security-policy")).not.toContain("unsafe");
    const statusOf = async (path) => (await fetch(address + path)).status;
    expect(await Promise.all(["/v1/stats", "/v1/lock-waits", "/metrics"].map(statusOf))).toEqual([401, 401, 200]);
  });

  test("names and SQL stay text, and stock is added once after a double click or a lost answer", async () => {
    await world.gateway.items.create({ sku: MARKUP, stock: 10, category: "<b>bold</b>" });
    await world.sql("create table `<i>t</i>` (id int primary key)");
    await world.holdOpen("insert into `<i>t</i>` values (1)");
    const { page, gateway, textOf, rowOf } = await openConsole(browser, world);
    await gateway.reserve(order(MARKUP, 1));
    const stockNow = async () => (await gateway.items.get(MARKUP)).stock;
    const dialog = page.getByRole("dialog");

    await rowOf(MARKUP).getByText("Add stock").click();
    expect(await dialog.innerText()).toContain(MARKUP);
    await page.getByLabel("Units to add").fill("5");
    await dialog.getByRole("button", { name: "Add" }).dblclick();
    await dialog.waitFor({ state: "hidden" });
    expect(await stockNow()).toBe(15);

    await page.route("**/adjustments", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await rowOf(MARKUP).getByText("Add stock").click();
    await page.getByLabel("Units to add").fill("100");
    await page.keyboard.press("Enter");
    await expect.poll(() => dialog.innerText()).toContain("Trying again is safe");
    expect(await stockNow()).toBe(115);
    await dialog.getByText("Close").click();
    await rowOf(MARKUP).getByText("Add stock").click();
    await dialog.getByRole("button", { name: "Try again" }).click();
    await dialog.waitFor({ state: "hidden" });
    expect(await stockNow()).toBe(115);

    await expect.poll(() => textOf("#waits")).toContain("insert into `<i>t</i>` values (?)");
    await expect.poll(() => textOf("#health")).toContain("<b>bold</b>");
    expect(await textOf("#active")).toContain(MARKUP);
    expect(await page.locator("main img, td b, code i").count()).toBe(0);
  });

  test("among 50,000 items it reads one page at a time, and goes to a sku", async () => {
    await world.sql(`insert into sg_items (sku, version, stock, shards, paused, pools)
      with recursive upto (n) as (select 0 union all select n + 1 from upto where n < 249)
      select concat('sku-', lpad(a.n * 200 + b.n, 5, '0')), 1, 7, 1, false, '[]' from upto a join upto b on b.n < 200`);
    await world.sql(`insert into sg_shards (item_id, shard, version, available, held, sold, demand)
      select id, 0, 1, 7, 0, 0, 0 from sg_items where sku like 'sku-%'`);
    const { page, urls, app, textOf } = await openConsole(browser, world);
    const firstSku = () => textOf("#items tr:first-child .name");
    await page.getByLabel("Go to a sku").fill("sku-4000");
    await expect.poll(firstSku).toBe("sku-40000");
    await page.getByText("Next", { exact: true }).click();
    await expect.poll(firstSku).toBe("sku-40010");
    await page.getByText("Previous").click();
    await expect.poll(firstSku).toBe("sku-40000");
    await page.getByLabel("Go to a sku").fill("sku-49999");
    await expect.poll(() => page.locator("#items .name").allInnerTexts()).toEqual(["sku-49999"]);
    expect(urls.filter((url) => url.includes("/items?") && !url.includes("limit=10"))).toEqual([]);

    await app.close();
    await expect.poll(() => textOf("#link")).toBe("The gateway did not answer.");
  });
});
