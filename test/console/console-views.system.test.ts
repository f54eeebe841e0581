import { expect, test } from "vitest";
import { startRush, untilOwned } from "../support/fleet.js";
import { startReceiver } from "../support/receiver.js";
import { order, times, together, useWorld } from "../support/world.js";
import { PHONE, serveConsole, useBrowser } from "./console-page.js";

const open = useBrowser();
const world = useWorld();

const seatsOf = (sections, rows, places) =>
  times(sections * rows * places, (at) => {
    const [section, row, place] = [
      Math.floor(at / rows / places) + 1,
      (Math.floor(at / places) % rows) + 1,
      at % places,
    ];
    return { id: `S${section}-${row}-${place + 1}`, section: `Block ${section}`, row: `${row}`, place: place + 1 };
  });

/** Judged by lightness alone. */
const darkPixelsIn = (page) =>
  page.locator("canvas.seats").evaluate((canvas) => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    let dark = 0;
    for (let at = 0; at < data.length; at += 4) if (data[at + 3] === 255 && data[at + 1] < 80) dark += 1;
    return dark;
  });

test("it shows the sales of gateways that only use the library, their health, and who owns the item", async () => {
  const sku = await world.item(1_000_000, { category: "shoes" });
  const { address } = await serveConsole(world);
  const sellers = await together(2, () => world.open());
  await sellers[0].withLock("day", () => {}, { name: "invoice", mode: "probe" });
  const { page, text, card, link, figureOf, soon, expectUsable } = await open(address);
  await text(card("Sales per second")).toContain("4 gateways");
  const rush = startRush(sellers, sku);
  await soon(() => figureOf("won")).toBeGreaterThan(0);
  await soon(() => figureOf("p99")).toBeGreaterThan(0);
  await text(".chips").toBe(sku);

  await link("Gateways").click();
  await untilOwned(sellers, sku);
  await text(card("Gateways")).toContain(`Live ${sku}`);
  const sold = (await rush.stop()).length.toLocaleString("en-US");
  await text(card("Health")).toMatch(/invoice lock in probe .* 1 of 1,000 attempts/);
  await text(card("Health")).toContain("shoes category");
  await sellers[1].close();
  await text(card("Gateways")).toMatch(/3 gateways.*Closed/);
  await expectUsable("gateways");
  await page.goBack();
  await text(".outcomes").toContain(`reserve ok 0 ${sold}`);
});

test("a map of 50,000 seats darkens as they sell, and draws only those that changed", async () => {
  const { address, gateway } = await serveConsole(world);
  await gateway.items.create({ sku: "stadium", units: seatsOf(20, 50, 50) });
  const { page, text, card, urls, soon, expectUsable } = await open(address, "item?sku=stadium");
  await text(".legend").toBe("50,000 free 0 not on sale");
  await soon(() => page.locator("canvas.seats").getAttribute("width")).not.toBeNull();
  expect(await darkPixelsIn(page)).toBe(0);

  await gateway.reserve(order("stadium", 1, { quantity: 40 }));
  await soon(() => darkPixelsIn(page)).toBeGreaterThanOrEqual(40);
  await page.evaluate(() => {
    const context = document.querySelector("canvas.seats").getContext("2d");
    const fillRect = context.fillRect.bind(context);
    window.drawn = 0;
    context.fillRect = (...box) => fillRect(...box) || window.drawn++;
  });
  await together(10, (user) => gateway.reserve(order("stadium", user, { quantity: 50 })));
  await text(".legend").toBe("49,460 free 540 not on sale");
  await soon(() => page.evaluate(() => window.drawn)).toBe(500);
  await expectUsable("stadium");

  await page.getByLabel("Section").selectOption("Block 1");
  await text(".legend").toBe("1,960 free 540 not on sale");
  await page.locator("canvas.seats").hover();
  await text(card("Seats")).toMatch(/S1-\d+-\d+ · Block 1 · row \d+ · free/);
  expect(urls.filter((url) => url.endsWith("/units"))).toHaveLength(1);
  await page.setViewportSize(PHONE);
  await expectUsable("phone-section");
});

test("a queue shows its length and why it waits, and its limit can be changed", async () => {
  const { address, gateway } = await serveConsole(world, { jobs: true });
  const units = times(90, (at) => ({ id: `${at}`, x: 25 * (at % 15), y: 30 * Math.floor(at / 15) + (at % 15) }));
  await gateway.items.create({ sku: "club", units });
  await gateway.queues.create({ name: "door", skus: ["club"], grants: "hold", maxActive: 2, grantMs: 600_000 });
  await together(6, (userId) => gateway.queues.join("door", { userId, lines: [{ sku: "club", quantity: 20 }] }));
  const { page, text, rowOf, button, link, expectUsable } = await open(address, "queues", { colorScheme: "dark" });
  await text(rowOf("door")).toMatch(/At its limit waiting list Waiting 4 Per second [\d.]+ Let in 2 Limit 2/);
  await button("Change limit: door").click();
  await page.getByLabel("Most buyers").fill("9");
  await button("Set limit").click();
  await text(rowOf("door")).toMatch(
    /Too few units are free waiting list The limit is now 9. Waiting 2 .* Let in 4 Limit 9/,
  );
  await link("door").click();
  await text(".legend").toBe("10 free 80 not on sale");
  await expectUsable("dark-queue");
});

test("a failing webhook is marked from any view, with its reason", async () => {
  const { url, secret } = await startReceiver(() => 500);
  const { address } = await serveConsole(world, { jobs: true, webhooks: [{ name: "crm", url, secret }] });
  await world.item(1);
  await expect.poll(async () => (await world.gateway.consumers.list())[0]?.failures).toBeGreaterThan(0);
  const { text, rowOf, link, expectUsable } = await open(address, "locks", { viewport: PHONE });
  await link("Consumers need attention").click();
  await text(rowOf("crm")).toMatch(/Failing webhook Events behind [1-9].*Last failure.*500/);
  await expectUsable("phone-consumers");
});

test("an unlimited item shows no made-up figure, and says what it is made of", async () => {
  await world.gateway.items.create({ sku: "pad", stock: 9 });
  await world.gateway.items.create({ sku: "kit", unlimited: true, pools: [{ sku: "pad", quantity: 2 }] });
  const { address } = await serveConsole(world);
  const { page, text, card, link } = await open(address);
  await page.getByLabel("Go to a sku").fill("kit");
  await page.keyboard.press("Enter");
  await link("kit").click();
  await text(card("Item")).toMatch(/its pool leaves 4.*Unlimited.*draws on 2 × pad/);
  expect(await page.content()).not.toMatch(/,000,000|\[object/);
});
