import { beforeAll, describe, expect, test } from "vitest";
import { order, times, together, useWorld } from "../support/world.js";
import { holdRequest, loseAnswer, PHONE, refuse, serveConsole, useBrowser } from "./console-page.js";

const MARKUP = '<img src=x onerror="alert(1)">/?#%&';
const BUSY = refuse(503, "busy", "The item's rows are locked.");

const open = useBrowser();

describe("the list of items", () => {
  const world = useWorld();
  const skuOf = (number) => `item-${number}`;
  const isPaused = async (sku) => (await world.gateway.items.get(sku)).paused;
  beforeAll(async () => {
    await world.sql(`insert into sg_items (sku, version, stock, shards, paused, pools)
      with recursive upto (n) as (select 0 union all select n + 1 from upto where n < 249)
      select concat('sku-', lpad(a.n * 200 + b.n, 5, '0')), 1, 7, 1, false, '[]' from upto a join upto b on b.n < 200`);
    await world.sql(`insert into sg_shards (item_id, shard, item_version, available, held, sold, demand)
      select id, 0, 1, 7, 0, 0, 0 from sg_items`);
    await together(70, (index) => world.gateway.items.create({ sku: skuOf(100 + index), stock: 10, shards: 2 }));
  });

  test("rows stay still under the pointer through errors, items in demand and new items", async () => {
    const { address, gateway } = await serveConsole(world);
    const { page, button, text, card, soon } = await open(address, "", { viewport: { width: 1100, height: 1000 } });
    await button("Pause: item-103").hover();
    const place = await button("Pause: item-103").boundingBox();

    const long = times(8, (index) => `a-long-name-that-sorts-before-the-others-${index}`);
    for (const sku of long) {
      await gateway.items.create({ sku, stock: 1 });
      await gateway.reserve(order(sku, 1));
    }
    await soon(() => page.locator(".chips a").count()).toBe(8);
    await page.route("**/v1/items?*", refuse(503, "unavailable", "A long complaint. ".repeat(30)));
    await text(card("Items")).toContain("Stale. A long complaint.");
    expect(await button("Pause: item-103").boundingBox()).toEqual(place);
    await page.unrouteAll();
    await text(card("Items")).not.toContain("Stale");
    expect(await button("Pause: item-103").boundingBox()).toEqual(place);

    await page.mouse.dblclick(place.x + 9, place.y + 9, { delay: 100 });
    await soon(() => Promise.all([102, 103, 104].map(skuOf).map(isPaused))).toEqual([false, true, false]);
    await text(".rows").toMatch(/item-103 Resume Add stock Paused/);
    await page.mouse.move(0, 0);
    await text(".rows").toMatch(/^a-long-name/);
  });

  test("at 390 px each name is beside its buttons, and no figure is hidden", async () => {
    const { address } = await serveConsole(world);
    const { rowOf, text, expectUsable } = await open(address, "?from=item-110", { viewport: PHONE });
    await text(rowOf("item-110")).toBe("item-110 Pause Add stock On sale Available 10 Held 0 Sold 0");
    const parts = await rowOf("item-110").locator("a, button, dd").all();
    const [name, pause, add, ...figures] = await Promise.all(parts.map((part) => part.boundingBox()));
    for (const { x, width } of [name, pause, add, ...figures]) expect(x > 0 && x + width < PHONE.width).toBe(true);
    for (const { x, y } of [pause, add])
      expect([x > name.x + name.width, Math.abs(y - name.y) < 8]).toEqual([true, true]);
    await expectUsable("phone-sale");
  });

  test("a state is true of the item's pool, and by the database's clock", async () => {
    const { address, gateway } = await serveConsole(world);
    const inAMinute = new Date(Date.now() + 60_000).toISOString();
    for (const item of [
      { sku: "x-empty-pool", stock: 0 },
      { sku: "x-paused-pool", stock: 5, paused: true },
      { sku: "w-1", stock: 5, pools: ["x-empty-pool"] },
      { sku: "w-2", stock: 5, pools: ["x-paused-pool"] },
      { sku: "w-3", stock: 5, opensAt: inAMinute },
      { sku: "w-4", stock: 5, closesAt: inAMinute },
    ])
      await gateway.items.create(item);
    const prepare = (page) => page.clock.setSystemTime(Date.now() + 300_000);
    const { text } = await open(address, "?from=w-1", { prepare });
    await text(".state").toBe(
      "Sold out its pool is sold out Paused its pool is paused Not open On sale Sold out Paused",
    );
  });

  test("an action is pending, and then has its outcome beside its button", async () => {
    const { address, gateway } = await serveConsole(world);
    const { page, button, rowOf, text } = await open(address, "?from=item-120");
    const outcome = rowOf("item-129").locator("> .outcome");

    let release = await holdRequest(page, "PATCH", "**/v1/items/*");
    await button("Pause: item-129").click();
    await text(outcome).toBe("Pausing…");
    release(BUSY);
    await text(outcome).toBe("Not done. The item's rows are locked.");
    const [said, pressed] = [await outcome.boundingBox(), await button("Pause: item-129").boundingBox()];
    expect(said.y - pressed.y).toBeLessThan(40);

    (await holdRequest(page, "PATCH", "**/v1/items/*"))(loseAnswer);
    await button("Pause: item-129").click();
    await text(rowOf("item-129")).toContain("Resume Add stock Paused Paused.");
    await gateway.items.update("item-129", { paused: false });
    await text(rowOf("item-129")).toContain("Pause Add stock On sale Available");

    release = await holdRequest(page, "POST", "**/adjustments");
    await button("Add stock: item-129").click();
    await page.getByLabel("Units to add").fill("5");
    await button("Add").click();
    await button("Close").click();
    await text(outcome).toBe("Adding 5 units…");
    release(BUSY);
    await text(outcome).toBe("Not done. The item's rows are locked.");
  });

  test("a refused amount can be corrected, and one in doubt is added once", async () => {
    const { address, gateway } = await serveConsole(world);
    const { page, button, rowOf, text, expectUsable } = await open(address, "?from=item-130");
    const stockNow = async () => (await gateway.items.get("item-130")).stock;
    const answerWith = async (answer) => (await holdRequest(page, "POST", "**/adjustments"))(answer);

    await button("Add stock: item-130").click();
    await page.getByLabel("Units to add").fill("1000000000000");
    await page.keyboard.press("Enter");
    await text("dialog").toContain("Not done.");
    await expectUsable("add-stock");
    await answerWith(refuse(503, "unavailable", "MySQL is away."));
    await page.getByLabel("Units to add").fill("50");
    await page.keyboard.press("Enter");
    await text("dialog").toContain("Not done. MySQL is away.");
    await page.getByLabel("Units to add").fill("5");
    await button("Add").dblclick();
    await text(rowOf("item-130")).toContain("Added 5 units. Available 15");

    await answerWith(loseAnswer);
    await button("Add stock: item-130").click();
    await page.getByLabel("Units to add").fill("100");
    await page.keyboard.press("Enter");
    await text("dialog").toContain("Trying again is safe");
    expect([await stockNow(), await page.getByLabel("Units to add").isEditable()]).toEqual([115, false]);
    await button("Close").click();
    await button("Add stock: item-130").click();
    await answerWith(BUSY);
    await Promise.all([page.waitForResponse("**/adjustments"), button("Try again").click()]);
    await button("Try again").click();
    await text(rowOf("item-130")).toContain("Added 100 units.");
    expect(await stockNow()).toBe(115);
  });

  test("among 50,000 it goes to a sku, pages both ways, and follows Back and a reload", async () => {
    const { address } = await serveConsole(world);
    const { page, urls, link, text, card } = await open(address);
    const goTo = async (sku) => {
      await page.getByLabel("Go to a sku").fill(sku);
      await page.keyboard.press("Enter");
    };
    const pageFrom = (first) => text(".rows .name").toBe(times(10, (index) => skuOf(first + index)).join(" "));
    await goTo("item-150");
    await pageFrom(150);
    await link("Previous").click();
    await pageFrom(140);
    await page.goBack();
    await pageFrom(150);
    await link("Next").click();
    await pageFrom(160);
    await page.reload();
    await pageFrom(160);
    await goTo("sku-49990");
    await text(".rows .name").toMatch(/^sku-49990 .* sku-49999$/);
    await goTo("item-15");
    await text(card("Items")).toContain("There is no such item: item-15");
    expect(await page.getByRole("button").count()).toBe(0);
    expect(urls.filter((url) => url.includes("/items?") && !/limit=1[01]$/.test(url))).toEqual([]);
  });

  test("by keyboard, the focus stays through Pause, Resume, a dialog and the last page", async () => {
    const { address } = await serveConsole(world);
    const { page, button, link, text, focused, soon } = await open(address, "?from=item-160");
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    await text(".rows .name").toMatch(/^item-160/);
    await page.getByLabel("Go to a sku").focus();
    await press("Tab", "Tab", "Tab", "Tab", "Enter");
    await soon(focused).toBe("Resume: item-160");
    await soon(() => button("Resume: item-160").isEnabled()).toBe(true);
    await press("Space");
    await soon(focused).toBe("Pause: item-160");
    await press("Tab", "Enter");
    await text("dialog").toContain("Add stock to item-160");
    await press("3", "Enter");
    await text(".rows").toContain("Added 3 units.");
    await soon(focused).toBe("Add stock: item-160");

    await together(11, (index) => world.gateway.items.create({ sku: `z-${10 + index}`, stock: 1 }));
    await page.goto(`${address}/console#/?from=z-10`);
    await text(".rows .name").toMatch(/^z-10/);
    await link("Next").press("Enter");
    await text(".rows .name").toBe("z-20");
    expect([await focused(), await link("Next").isEnabled()]).toEqual(["Next", false]);
  });
});

describe("the page", () => {
  const world = useWorld();

  test("the root leads to it; the first purchase is a point, and a new refusal comes first", async () => {
    const { address, gateway } = await serveConsole(world, { redis: null });
    const [sku, paused] = [await world.item(30), await world.item(1, { paused: true })];
    const { page, text, card, lineIn, soon } = await open(address);
    expect(page.url()).toBe(`${address}/console#/`);
    await text(card("Sales per second")).toContain("This process only won 0");
    await text(".servers").toBe("MySQL is up No Redis Live");
    expect(await lineIn(card("Latency of reserve"))).not.toContain("#");
    await gateway.reserve(order(sku, 1));
    await soon(() => lineIn(card("Latency of reserve"))).toContain("###");

    await together(60, (user) => gateway.reserve(order(sku, user)));
    await text(".outcomes").toMatch(/sold_out 0 31 reserve ok 0 30$/);
    await gateway.reserve(order(paused, 1));
    await text(".outcomes tbody").toMatch(/^reserve paused [\d.]+ 1 /);
  });

  test("names and SQL stay text, and every kind of lock wait is named", async () => {
    await world.gateway.items.create({ sku: MARKUP, stock: 10, category: "<b>bold</b>" });
    await world.sql("create table `<i>t</i>` (id int primary key, balance int)");
    await world.sql("insert into `<i>t</i>` values (7, 0)");
    const endBlocker = await world.holdOpen("select * from `<i>t</i>` where id = 7 for update");
    const waiting = world.sql("update `<i>t</i>` set balance = 31415 where id = 7");
    const { address, gateway } = await serveConsole(world);
    await gateway.reserve(order(MARKUP, 1));
    const { page, text, textOf, link, card, expectUsable } = await open(address);
    const markup = page.locator("main img, main b, code i");

    await page.locator(".chips").getByText(MARKUP).click();
    await text(card("Item")).toContain(`${MARKUP} Pause Add stock On sale <b>bold</b> Available 9`);
    expect(await markup.count()).toBe(0);
    await link("Locks").click();
    await text(card("Lock waits")).toMatch(/<i>t<\/i>.*balance = \? where id = \?.*idle after.*for update/);
    expect([await markup.count(), (await textOf("body")).includes("31415")]).toEqual([0, false]);
    await endBlocker();
    await waiting;

    const who = { connectionId: 1, user: "shop", idle: true, statement: "select 1" };
    const blocker = { ...who, candidates: ["select get_lock(?, ?)"] };
    const wait = {
      kind: "metadata",
      table: null,
      object: "user lock nightly",
      waitedMs: 5,
      waiter: who,
      blocker,
      chain: [],
    };
    await page.route("**/lock-waits", (route) => route.fulfill({ json: { waits: [wait], transactions: [] } }));
    await text(card("Lock waits")).toMatch(/user lock nightly.*may come from: select get_lock/);
    await page.setViewportSize(PHONE);
    await expectUsable("phone-locks");
  });

  test("a gateway that is stopping says that, and nothing of MySQL", async () => {
    let isStopping = false;
    const { address } = await serveConsole(world, { isStopping: () => isStopping });
    const { text } = await open(address);
    await text(".servers").toBe("MySQL is up Redis is up Live");
    isStopping = true;
    await text(".servers").toBe("MySQL unknown Redis is up Gateway is stopping");
  });

  test("it is served under a strict policy", async () => {
    const { address } = await serveConsole(world);
    const { headers, url } = await fetch(`${address}/console/`);
    expect(url).toBe(`${address}/console`);
    const policy = headers.get("content-security-policy");
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
    expect(policy).not.toContain("unsafe");
  });
});
