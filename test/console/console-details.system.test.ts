import { expect, test } from "vitest";
import { hall, newKey } from "../support/box-office.js";
import { order, together, useWorld } from "../support/world.js";
import { enter, holdRequest, loseAnswer, NARROW, refuse, serveConsole, useBrowser } from "./console-page.js";

const open = useBrowser();
const world = useWorld();
const STAFF = { name: "sue", role: "staff", key: "staff-".repeat(6) };

/** Those of the elements whose text is cut off. */
const clipped = (page, selector) =>
  page
    .locator(selector)
    .evaluateAll((all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.textContent));

/** Notes the times that a chart has drawn last, and lets the test move the page's clock on. */
function watchAxis() {
  const [now, context] = [performance.now.bind(performance), CanvasRenderingContext2D.prototype];
  const { clearRect, fillText } = context;
  performance.now = () => now() + (window.skippedMs ?? 0);
  context.clearRect = function (...box) {
    this.canvas.labels = [];
    clearRect.apply(this, box);
  };
  context.fillText = function (text, x, y) {
    const half = this.measureText(text).width / 2;
    if (text.includes(":")) this.canvas.labels.push({ text, isWhole: x >= half && x + half <= this.canvas.width });
    fillText.call(this, text, x, y);
  };
}

test("items in demand are appended, an item has its own traffic, an old outcome stays gone, and a chart keeps its axis", async () => {
  const [quiet, busy] = [await world.item(9), await world.item(99)];
  const { address, gateway } = await serveConsole(world);
  const prepare = (page) => page.addInitScript(watchAxis);
  const { page, text, textOf, card, button, soon, expectUsable } = await open(address, "", { ...NARROW, prepare });
  await gateway.reserve(order(quiet, 1));
  await page.locator(".chips a").hover();
  await gateway.reserve(order(busy, 1));
  await text(".chips").toBe(`${quiet} ${busy}`);

  await page.locator(".chips a").first().click();
  await text(card("Sales per second")).toContain("won 0");
  await together(21, (user) => gateway.reserve(order(busy, user)));
  await together(2, (user) => world.gateway.reserve(order(quiet, user)));
  await text(".outcomes tbody").toMatch(/^reserve ok [\d.]+ 2$/);
  expect(await textOf("h2")).toMatch(/^Item Sales per second/);
  await expectUsable("narrow-item");

  await page.evaluate(() => Object.assign(window, { skippedMs: 290_000 }));
  const labels = () =>
    card("Sales per second")
      .locator("canvas")
      .evaluate(({ labels }) => labels);
  const spanOf = (all) =>
    Math.abs(Date.parse(`2030-01-01T${all.at(-1)?.text}`) - Date.parse(`2030-01-01T${all[0]?.text}`));
  await soon(async () => spanOf(await labels())).toBeGreaterThanOrEqual(60_000);
  expect((await labels()).filter(({ isWhole }) => !isWhole)).toEqual([]);

  await button(`Add stock: ${quiet}`).click();
  await enter(page, "Units to add", "3");
  await text(card("Item")).toContain("Added 3 units.");
  await button(`Pause: ${quiet}`).click();
  await text(card("Item")).toContain("Paused Paused.");
  await soon(() => button(`Resume: ${quiet}`).isEnabled()).toBe(true);
  await gateway.items.update(quiet, { paused: false });
  await text(card("Item")).toContain("On sale Available");
  await page.route("**/v1/items/*", (route) => route.abort());
  await text(card("Item")).toContain("Stale");
  expect(await textOf(card("Item"))).not.toMatch(/Paused\.|Added/);
});

test("a queue counts those who are away, gives its true reason whole, and takes 25 for a limit of 10", async () => {
  const { address, gateway } = await serveConsole(world, { jobs: true });
  for (const [name, stock, maxActive, absentAfterMs] of [
    ["absent", 5, 0, 60_000],
    ["limited", 50, 10, 0],
    ["scarce", 1, 10, 0],
  ]) {
    await gateway.queues.create({ name, skus: [await world.item(stock)], grants: "turn", maxActive, absentAfterMs });
    await together(13, (userId) => gateway.queues.join(name, { userId }));
  }
  await gateway.queues.create({
    name: "later",
    skus: [await world.item(1)],
    grants: "turn",
    startsAt: "2099-01-01T00:00:00Z",
  });
  await gateway.queues.join("later", { userId: 0 });
  await world.sql("update sg_entries set due_at = '2020-01-01' where queue = 'absent'");
  await gateway.queues.update("absent", { maxActive: 10 });
  const { page, text, rowOf, button, expectUsable } = await open(address, "queues", NARROW);
  await text(rowOf("absent")).toContain("All who wait are away waiting room Waiting 0 Away 13");
  await text(rowOf("later")).toContain("Has not started");
  await text(rowOf("limited")).toContain("At its limit waiting room Waiting 3 Away 0");
  await text(rowOf("scarce")).toContain("Too few units are free waiting room Waiting 12");
  expect(await clipped(page, ".row :is(.state, .pill, dt)")).toEqual([]);
  await expectUsable("narrow-queues");
  await button("Change limit: limited").click();
  await page.locator("dialog input:focus").waitFor();
  await page.keyboard.type("25\n");
  await text(rowOf("limited")).toContain("The limit is now 25.");
  await page.setViewportSize({ width: 1100, height: 500 });
  expect(await clipped(page, ".row :is(.pill, dt)")).toEqual([]);
  await expectUsable("queues");
});

test("an order names its seats, its authors and its state, and a withdrawn key is called that", async () => {
  const { gateway } = world;
  const [buyer, paymentId] = ["ada.lovelace.of.ockham@example.com", "pi_3MtwBwLkdIwHu7ix28a3tqPa"];
  await gateway.items.create({ sku: "hall", units: hall(1, 32) });
  const sold = await world.hold("hall", buyer, { quantity: 30, confirm: true, paymentId });
  const held = await world.hold("hall", "42", { lines: [{ sku: "hall", units: ["A-32"] }] });
  const { address } = await serveConsole(world, { keys: { keys: [STAFF] } });
  const { page, text, card, button, link, expectUsable } = await open(address, `orders?q=${paymentId}`, NARROW);
  await enter(page, /key/, STAFF.key);
  await text(".rows").toContain(`found by its payment User ${buyer} Payment ${paymentId}`);
  expect(await clipped(page, ".row :is(.name, .state, dd)")).toEqual([]);
  await expectUsable("narrow-orders");

  await link("30 × hall").click();
  await button(`Refund: the order of ${buyer}`).click();
  await page.getByLabel("A-7", { exact: true }).check();
  await page.getByLabel("Put the units back on sale").uncheck();
  await button("Refund the order").click();
  await text(card("Order")).toContain("Partly refunded Refunded 1 unit.");
  await text(card("History")).toContain("1 × hall · A-7 · ");
  await expectUsable("narrow-order");
  await button(`Refund: the order of ${buyer}`).click();
  await page.getByLabel("All 29 seats").check();
  (await holdRequest(page, "POST", "**/refunds"))(loseAnswer);
  await button("Refund the order").click();
  await text("dialog").toContain("Trying again is safe");
  await button("Close").click();
  await text(".state").toBe("Refunded");
  await button(`Refund: the order of ${buyer}`).click();
  await button("Try again").click();
  await text(card("Order")).toContain("Refunded 29 units.");
  await link("hall").click();
  await text(".legend").toBe("30 free 2 not on sale");

  await gateway.amend(held, { ...newKey(), lines: [{ sku: "hall", units: ["A-1"] }] });
  await page.goto(`${address}/console#/orders?q=42`);
  await text(".rows").toContain("found by its user");
  await link("1 × hall").click();
  await button("Release: the order of 42").click();
  await button("Release the hold").click();
  await text(card("Order")).toContain("Released Released.");
  await text(card("History")).toMatch(/amended .*A-1 · in place of A-32.*released .*A-1 sue$/);
  await gateway.confirm(held, { paymentId: "pi_late" });
  await text(card("Order")).toContain("Refund due Id");

  await link("To pay back").click();
  await text(".rows").toContain("Paid too late");
  await expectUsable("narrow-payments");
  await gateway.refund(held, { ...newKey(), all: true });
  // As when the tab is shown again, it reads at once.
  await page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  await text(".rows .state").toBe("Paid back");

  await gateway.items.update("hall", { paused: true });
  expect(await gateway.items.archive("hall")).toMatchObject({ ok: true });
  await gateway.items.create({ sku: "hall", stock: 1 });
  await page.goto(`${address}/console#/order?id=${sold}`);
  await text(card("Order")).toContain("hall (archived)");
  expect(await link("hall").count()).toBe(0);

  await page.route("**/v1/fleet", refuse(401, "unauthorized", "Send a valid key."));
  await text("main").toContain("no longer accepts your key. It may have been withdrawn.");
  await page.unrouteAll();
  await enter(page, /key/, STAFF.key);
  await text(card("Order")).toContain(sold);
});

test("Back returns to the same place in a list", async () => {
  const sku = await world.item(40);
  await together(40, (user) => world.hold(sku, user));
  const { page, link, text, card, soon } = await open((await serveConsole(world)).address, `orders?sku=${sku}`, NARROW);
  await Promise.all([page.waitForResponse(/after=/), link("Next").click()]);
  const [the31st, top] = [page.locator(".row .name").nth(10), () => page.evaluate(() => scrollY)];
  await the31st.scrollIntoViewIfNeeded();
  const place = await top();
  expect(place).toBeGreaterThan(700);
  await the31st.click();
  await text(card("History")).toContain("held");
  expect(await top()).toBe(0);
  await page.goBack();
  await soon(top).toBe(place);
});
