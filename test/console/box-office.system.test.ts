import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { hall, newKey } from "../support/box-office.js";
import { order, useWorld } from "../support/world.js";
import { enter, holdRequest, loseAnswer, NARROW, PHONE, refuse, serveConsole, useBrowser } from "./console-page.js";

const open = useBrowser();
const world = useWorld();
const STAFF = { name: "sue", role: "staff", key: "staff-".repeat(6) };
const SUPPORT = { name: "sam", role: "support", key: "support-".repeat(6) };

/** Clicks a seat on the map of one row, which is as tall as a seat. */
async function clickSeat(page, place, ofSeats) {
  const map = page.getByRole("img", { name: /^Seat map/ });
  await expect.poll(async () => (await map.boundingBox()).height).toBeGreaterThan(20);
  const { width, height } = await map.boundingBox();
  await map.click({ position: { x: width / 2 + (place - (ofSeats + 1) / 2) * height, y: height / 2 } });
}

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
  await clickSeat(page, 4, 7);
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

  await text(".legend").toBe("2 free 2 not on sale");
  for (const place of [1, 3]) await clickSeat(page, place, 4);
  await text(".picked").toBe("Picked: A-6");

  await page.setViewportSize(NARROW.viewport);
  await expectUsable("box-office-narrow");
  await link("Its orders").click();
  await link("2 × =fri-house").click();
  await button(`Exchange: the order of ${buyer}`).click();
  await page.getByLabel("Seats, one on each line").fill("A-4\nA-9");
  await button("Exchange the order").click();
  await text("dialog").toContain('lacks some of these units. They are "A-9".');
  await expect(page.getByRole("dialog").getByText("Not done.").boundingBox()).resolves.toSatisfy(({ y }) => y < 650);
  await page.getByLabel("Seats, one on each line").fill("A-4");
  await text("dialog").toContain("1 seat in place of 2.");
  for (const place of [1, 3, 4]) await clickSeat(page, place, 4);
  await expectUsable("exchange");
  await button("Exchange the order").click();
  await text(card("Order")).toContain("Exchanged for A-6, A-7.");
  await text(card("History")).toMatch(/exchanged .*A-6, A-7 · in place of A-4, A-5/);
  await button(`Transfer: the order of ${buyer}`).click();
  await page.getByLabel("To the user").fill("bob");
  await page.getByLabel("A-6").uncheck();
  await button("Transfer the units").click();
  await text(card("Order")).toMatch(/Partly transferred Transferred to bob\. Id .* A-6 2 0 1$/);
  expect((await world.gateway.reservations.list({ userId: "bob" })).reservations).toMatchObject([
    { lines: [{ units: ["A-7"] }] },
  ]);

  await link("Report").click();
  await text(".sold-chart").toMatch(/=fri-house 2 sold .*06:00/);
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
  await world.hold(sku, "ada", { quantity: 3, confirm: true });
  await world.gateway.items.setStock(sku, { ...newKey(), stock: 2 });
  const { page, text, card, button } = await open((await serveConsole(world)).address, `box-office?sku=${sku}`);
  await text(".facts").toBe("Available 0 Held 0 Sold 3 Shortfall 1");
  await button(`Times and limits: ${sku}`).click();
  await page.getByLabel("Most for each user").fill("2");
  await page.getByLabel("Add a limit by").fill("card");
  await enter(page, "The most under that limit", "1");
  await text(card("Box office")).toContain("Saved.");
  await world.expectBooks(sku, { perUserLimit: 2, limits: [{ by: "card", max: 1 }], closesAt: null });
  await button(`Cancel item: ${sku}`).focus();
  // A key that is held down repeats.
  for (const _repeat of [1, 2, 3]) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  await text("dialog").toMatch(/refunds 3 sold units.*Reason \(optional\) Close/);
  (await holdRequest(page, "POST", "**/cancel"))(refuse(503, "busy", "The item's rows are locked."));
  await button("Cancel it and refund every sale").click();
  await text("dialog").toContain("It may have been done.");
  await button("Try again").click();
  await text(".desk .pill").toBe("Cancelled");
  await page.getByRole("link", { name: sku }).click();
  await text(card("Item")).toContain(`${sku} Pause Cancelled`);
  await page.goBack();
  await button(`Reopen: ${sku}`).click();
  await button("Reopen it").click();
  await text(".desk :is(.pill, .outcome)").toBe("On sale Reopened.");
  await world.gateway.items.cancel(sku);
  await text(".desk :is(.pill, .outcome)").toBe("Cancelled");
});

test("a family ticket is sold, exchanged and given away by its seats, with the card that its pool limits", async () => {
  const { items, reservations } = world.gateway;
  await items.create({ sku: "night", units: hall(1, 6), poolOnly: true, limits: [{ by: "card", max: 2 }] });
  await items.create({ sku: "pair", unlimited: true, pools: [{ sku: "night", quantity: 2 }] });
  const { address } = await serveConsole(world);
  const { page, text, card, button, link, expectUsable } = await open(address, "box-office?sku=night", {
    viewport: PHONE,
  });
  for (const seat of ["A-1", "A-2"]) await enter(page, "A seat's id", seat);
  await button("Sell at the door: night").click();
  await page.getByLabel("Buyer", { exact: true }).fill("ada");
  await page.getByLabel("Item or ticket type").fill("pair");
  await text("dialog").toContain("Each ticket has 2 seats.");
  await enter(page, "The buyer's card", "fp_ada");
  await text(".desk > .outcome").toBe("Sold A-1, A-2 to ada.");

  await link("Its orders").click();
  await link("1 × pair").click();
  await button("Exchange: the order of ada").click();
  await text("dialog").toMatch(/Each ticket has 2 seats.*4 free/);
  await page.getByLabel("Seats, one on each line").fill("A-4\nA-5\nA-6");
  await button("Exchange the order").click();
  await text("dialog").toContain("These seats do not make whole tickets of pair.");
  await clickSeat(page, 4, 6);
  await expectUsable("phone-exchange");
  await button("Exchange the order").click();
  await text(card("Order")).toMatch(/Exchanged for A-5, A-6\..* pair A-5, A-6 1 0$/);
  await button("Transfer: the order of ada").click();
  await page.getByLabel("To the user").fill("cy");
  await enter(page, "The receiver's card", "fp_cy");
  await text(card("Order")).toContain("Transferred to cy.");
  expect((await reservations.list({ userId: "cy" })).reservations).toMatchObject([
    { lines: [{ sku: "pair", quantity: 1, units: ["A-5", "A-6"] }] },
  ]);
});

test("units are set aside once though the answer is lost, and more join the same allocation", async () => {
  const sku = await world.item(10);
  const { page, text, card, button, soon } = await open((await serveConsole(world)).address, `box-office?sku=${sku}`);
  (await holdRequest(page, "POST", "**/allocations"))(loseAnswer);
  for (const [units, total] of [
    [3, 3],
    [2, 5],
  ]) {
    await button(`Set aside: ${sku}`).click();
    await enter(page, /^Units/, String(units));
    await text(".desk > .outcome").toBe(`Set ${units} aside as ${sku}-house.`);
    await text(card("Allocations")).toContain(`Available ${total}`);
    await soon(() => page.locator("dialog").count()).toBe(0);
  }
  await world.expectBooks(sku, { available: 5, allocations: [`${sku}-house`] });
});

test("each role is offered what it may do, and no more", async () => {
  const sku = await world.item(10);
  const id = await world.hold(sku, "ada", { confirm: true });
  await world.gateway.items.allocate(sku, { sku: `${sku}-house`, quantity: 1 });
  await world.gateway.queues.create({ name: "roles", skus: [sku], grants: "turn" });
  const { address } = await serveConsole(world, { keys: { keys: [STAFF, SUPPORT] } });
  for (const [{ key }, atDesk, onOrder] of [
    [STAFF, "Sell at the door", "Release Refund Exchange Transfer"],
    [SUPPORT, "", ""],
  ]) {
    const { page, text, textOf } = await open(address);
    await enter(page, /key/, key);
    for (const [view, shown, buttons] of [
      [`box-office?sku=${sku}`, "Until handed back", atDesk],
      [`order?id=${id}`, "User ada", onOrder],
      ["entries?queue=roles", "No entry is in this state", ""],
      [`item?sku=${sku}`, "waiting room", ""],
    ]) {
      await page.goto(`${address}/console#/${view}`);
      await text("main").toContain(shown);
      expect(await textOf("button"), view).toBe(buttons);
    }
  }
});

test("the chart puts a sale at its hour and its day in the browser's time zone", async () => {
  const rows = [
    { sku: "matinee", start: "2030-03-31T04:00:00.000Z", held: 0, sold: 8, refunded: 0, expired: 0 },
    { sku: "matinee", start: "2030-03-31T21:00:00.000Z", held: 0, sold: 2, refunded: 0, expired: 0 },
  ];
  const prepare = (page) => page.route("**/sales/summary?*", (route) => route.fulfill({ json: { rows } }));
  const { address } = await serveConsole(world);
  // On this day Berlin's clocks go forward.
  const { page, soon } = await open(address, "report?day=2030-03-31", { timezoneId: "Europe/Berlin", prepare });
  const columns = () =>
    page
      .locator(".columns > span")
      .evaluateAll((all) => all.map((each) => `${each.title} ${each.firstChild.style.height}`));
  const summary = async () => [(await columns()).length, ...(await columns()).filter((each) => !each.endsWith(" 0%"))];
  await soon(summary).toEqual([23, "06:00: 8 sold 100%", "23:00: 2 sold 25%"]);
  await page.getByLabel("Period").selectOption("day");
  await soon(summary).toEqual([30, "31 Mar: 10 sold 100%"]);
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
  await page.getByText("Override a rule").click();
  await page.getByLabel("Override the queue").check();
  await button("Sell").click();
  await text(".desk .outcome").toBe("Sold 1 to ada.");
  await world.expectBooks(sku, { sold: 1 });
});

test("a raffle is ended before its draw, and nobody wins", async () => {
  const sku = await world.item(10);
  const { address, gateway } = await serveConsole(world, { jobs: true });
  await gateway.queues.create({ name: "lots", skus: [sku], grants: "hold", drawAt: "2099-01-01T00:00:00Z" });
  await gateway.queues.join("lots", { userId: "ada", lines: [{ sku, quantity: 1 }] });
  const { text, button, soon } = await open(address, "entries?queue=lots");
  await button("End queue: lots").click();
  await button("End it").click();
  await text(".subject").toBe("lots Ended");
  await soon(() => gateway.queues.get("lots")).toMatchObject({ counts: { lapsed: 1, granted: 0 } });
  await world.expectBooks(sku, { available: 10 });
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
  const { page, text, link, expectUsable } = await open((await serveConsole(world)).address, "", NARROW);
  for (const typed of [sku.toUpperCase(), sku.slice(0, -2)]) {
    await enter(page, "Go to a sku", typed);
    await text(".page").toContain(`There is no such item: ${typed} The nearest: ${sku}`);
  }
  await link(sku).click();
  await text(".row .name").toContain(sku);
  await expectUsable("narrow-sale");
  expect(
    await page
      .locator(".row .name")
      .first()
      .evaluate((name) => name.scrollWidth - name.clientWidth),
  ).toBe(0);
});
