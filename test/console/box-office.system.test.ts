import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { order, useWorld } from "../support/world.js";
import { enter, NARROW, serveConsole, useBrowser } from "./console-page.js";

const open = useBrowser();
const world = useWorld();
const STAFF = { name: "sue", role: "staff", key: "staff-".repeat(6) };

test("house seats are set aside, sold at the door, exchanged, given away, reported and handed back", async () => {
  const { address } = await serveConsole(world, { jobs: true });
  // The manual's item, under a sku that a spreadsheet would take for a formula.
  const [, given] = /-d '([^']+)'/.exec(await readFile(new URL("../../docs/console.md", import.meta.url), "utf8"));
  const [headers, body] = [{ "content-type": "application/json" }, given.replace('"fri"', '"=fri"')];
  expect((await fetch(`${address}/v1/items`, { method: "POST", headers, body })).status).toBe(201);
  const { page, text, card, button, link, expectUsable } = await open(address);
  await link("=fri").click();
  const buyer = "ada.lovelace.of.ockham@example.com";
  await link("Box office").click();
  // The fourth of seven seats is in the middle of the map.
  await page.getByRole("img", { name: /^Seat map/ }).click();
  for (const seat of ["A-5", "A-6", "A-7"]) await enter(page, "A seat's id", seat);
  await text(".desk .tools").toBe("Picked: A-4, A-5, A-6, A-7");
  await expectUsable("box-office");
  await button("Set aside: =fri").click();
  await button("Set them aside").click();
  await text(card("Allocations")).toMatch(/=fri-house .*Available 4/);

  await link("=fri-house").click();
  await text(card("Box office")).toContain("Set aside from");
  for (const seat of ["A-4", "A-5"]) await enter(page, "A seat's id", seat);
  await button("Sell at the door: =fri-house").click();
  await page.getByLabel("Buyer", { exact: true }).fill(buyer);
  await expectUsable("door");
  await button("Sell").click();
  await text(card("Box office")).toContain(`Sold A-4, A-5 to ${buyer}.`);

  await page.setViewportSize(NARROW.viewport);
  await expectUsable("box-office-narrow");
  await link("Its orders").click();
  await link("2 × =fri-house").click();
  await button(`Exchange: the order of ${buyer}`).click();
  await page.getByLabel("Seats, one on each line").fill("A-6\nA-7");
  await expectUsable("exchange");
  await button("Exchange the order").click();
  await text(card("History")).toMatch(/exchanged .*A-6, A-7 · in place of A-4, A-5/);
  await button(`Transfer: the order of ${buyer}`).click();
  await page.getByLabel("To the user").fill("bob");
  await page.getByLabel("A-6").uncheck();
  await button("Transfer the units").click();
  await text(card("Order")).toContain("Partly transferred");
  expect((await world.gateway.reservations.list({ userId: "bob" })).reservations).toMatchObject([
    { lines: [{ units: ["A-7"] }] },
  ]);

  await link("Report").click();
  await text(".sold-chart").toMatch(/=fri-house 2 sold$/);
  await expectUsable("report");
  const [download] = await Promise.all([page.waitForEvent("download"), button("Download CSV").click()]);
  expect(await readFile(await download.path(), "utf8")).toMatch(
    /sku,start,held,sold,refunded,expired\n'=fri-house,.*,2,0,0/,
  );

  await page.goto(`${address}/#/box-office?sku=%3Dfri`);
  await button("Hand back: =fri-house").click();
  await button("Hand it back").click();
  await text(card("Box office")).toContain("Available 5");
  await world.expectBooks("=fri-house", { sold: 2, available: 0 });
});

test("an item's limits are changed, and it is cancelled and reopened", async () => {
  const sku = await world.item(10, { perUserLimit: 10 });
  const { page, text, card, button } = await open((await serveConsole(world)).address, `box-office?sku=${sku}`);
  await button(`Times and limits: ${sku}`).click();
  await page.getByLabel("Most for each user").fill("2");
  await page.getByLabel("Add a limit by").fill("card");
  await enter(page, "The most under that limit", "1");
  await text(card("Box office")).toContain("Saved.");
  await world.expectBooks(sku, { perUserLimit: 2, limits: [{ by: "card", max: 1 }], closesAt: null });
  await button(`Cancel: ${sku}`).click();
  await button("Cancel it and refund every sale").click();
  await text(".desk .pill").toBe("Cancelled");
  await page.getByRole("link", { name: sku }).click();
  await text(card("Item")).toContain(`${sku} Pause Cancelled`);
  await page.goBack();
  await button(`Reopen: ${sku}`).click();
  await button("Reopen it").click();
  await text(".desk .pill").toBe("On sale");
});

test("staff sell past a queue with an override, and are offered nothing that needs an admin", async () => {
  const sku = await world.item(10);
  await world.gateway.queues.create({ name: "presale", skus: [sku], grants: "turn", maxActive: 0 });
  const { address } = await serveConsole(world, { keys: { keys: [STAFF] } });
  const { page, text, button } = await open(address, `box-office?sku=${sku}`, NARROW);
  await enter(page, /key/, STAFF.key);
  await text(".desk button").toBe("Sell at the door");
  await button(`Sell at the door: ${sku}`).click();
  await page.getByLabel("Buyer", { exact: true }).fill("ada");
  await button("Sell").click();
  await text("dialog").toContain("Not done.");
  await page.getByLabel("Override the queue").check();
  await button("Sell").click();
  await text(".desk .outcome").toBe("Sold 1 to ada.");
  await world.expectBooks(sku, { sold: 1 });
});

test("a queue's entries are listed, and it is ended from a browser whose clock is ahead", async () => {
  const sku = await world.item(10);
  await world.gateway.queues.create({ name: "room", skus: [sku], grants: "turn", maxActive: 0 });
  for (const userId of ["ada", "bob"]) await world.gateway.queues.join("room", { userId });
  const { text, button, link, expectUsable } = await open((await serveConsole(world)).address, `item?sku=${sku}`, {
    ...NARROW,
    prepare: (page) => page.clock.setSystemTime(Date.now() + 300_000),
  });
  await link("Queue entries").click();
  await text("tbody").toMatch(/ada Waiting 1 .*bob Waiting 2/);
  await expectUsable("entries");
  await button("End queue: room").click();
  await button("End it").click();
  await text(".desk .outcome").toBe("Ended.");
  expect(await world.gateway.reserve(order(sku, "cat"))).toMatchObject({ ok: true });
});

test("a sku that is nearly right leads to the item, and a long one is shown whole on a phone", async () => {
  const sku = "winter-season-evening-performance-stalls-100";
  await world.gateway.items.create({ sku, stock: 1 });
  const { page, text, link } = await open((await serveConsole(world)).address, "", NARROW);
  for (const typed of [sku.toUpperCase(), sku.slice(0, -2)]) {
    await enter(page, "Go to a sku", typed);
    await text(".page").toContain(`There is no such item: ${typed} The nearest: ${sku}`);
  }
  await link(sku).click();
  await text(".row .name").toContain(sku);
  expect(
    await page
      .locator(".row .name")
      .first()
      .evaluate((name) => name.scrollWidth - name.clientWidth),
  ).toBe(0);
});
