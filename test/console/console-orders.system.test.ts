import { expect, test } from "vitest";
import { order, times, useWorld } from "../support/world.js";
import { enter, holdRequest, loseAnswer, PHONE, serveConsole, useBrowser } from "./console-page.js";

const KEYS = [
  { name: "ann", role: "admin", key: "admin-".repeat(6) },
  { name: "sam", role: "support", key: "support-".repeat(6) },
  { name: "web", role: "shop", key: "shop-".repeat(6) },
  { name: "bea", role: "staff", key: "staff-".repeat(6) },
];
const [ADMIN, SUPPORT, SHOP, STAFF] = KEYS;

const open = useBrowser();
const world = useWorld();

const unitsOf = (count, stem) => times(count, (index) => ({ id: `${stem}-${index + 1}` }));

async function openAs({ key }, view, settings = {}) {
  const { address } = await serveConsole(world, { keys: { keys: KEYS } });
  const console = await open(address, view, settings);
  await enter(console.page, "Admin, staff or support key", key);
  return console;
}

test("an order is found in four ways, and is refunded once, after a confirmation", async () => {
  await world.gateway.items.create({ sku: "stalls", units: unitsOf(5, "seat") });
  const id = await world.hold("stalls", "ada", { quantity: 3, idempotencyKey: "cart/7?&" });
  await world.gateway.confirm(id, { paymentId: "pi_7" });
  const { page, text, card, button, link, expectUsable } = await openAs(ADMIN, "orders");
  for (const words of ["ada", "cart/7?&", "pi_7", id]) {
    await enter(page, "User, key, payment or id", "nobody");
    await text(".rows").toBe("No order matches.");
    await enter(page, "User, key, payment or id", words);
    await text(".rows").toMatch(/^3 × stalls Confirmed .* User ada Payment pi_7/);
  }
  await expectUsable("search");

  await link("3 × stalls").click();
  await text(card("History")).toMatch(/held 3 × stalls.*confirmed 3 × stalls · seat-1, seat-2, seat-3 · payment pi_7/);
  await button("Refund: the order of ada").click();
  await page.keyboard.press("Escape");
  await button("Refund: the order of ada").click();
  await page.getByLabel("seat-1").uncheck();
  await page.getByLabel("Reason").fill("Ill");
  await expectUsable("refund");
  await world.expectBooks("stalls", { sold: 3 });
  (await holdRequest(page, "POST", "**/refunds"))(loseAnswer);
  await button("Refund the order").click();
  await button("Try again").click();
  await text(card("Order")).toMatch(/Refunded 2 units\..*stalls seat-1 3 2$/);
  await text(card("History")).toMatch(/refunded 2 × stalls.* back on sale ann: Ill$/);
  await world.expectBooks("stalls", { sold: 1, available: 4 });
});

test("a hold is released from a phone, and a secret code is in no view", async () => {
  await world.gateway.items.create({ sku: "voucher", secret: true, units: unitsOf(3, "CODE") });
  const [held, sold] = [await world.hold("voucher", "bo"), await world.hold("voucher", "cy", { confirm: true })];
  const { page, text, card, button, link, expectUsable } = await openAs(ADMIN, `order?id=${held}`, { viewport: PHONE });
  await button("Release: the order of bo").click();
  await button("Release the hold").click();
  await text(card("Order")).toContain("Released Released.");
  expect(await world.statusOf(held)).toBe("released");
  await expectUsable("phone-order");

  const pages = [];
  await link("voucher").click();
  await text(card("Item")).toContain("Sold 1");
  pages.push(await page.content());
  await link("Its orders").click();
  await text(".rows").toContain(sold);
  pages.push(await page.content());
  await page.locator(`a[title="${sold}"]`).click();
  await button("Refund: the order of cy").click();
  await text("dialog").toContain("A secret code is never sold again.");
  await text("dialog").not.toContain("back on sale");
  await text(card("History")).toContain("confirmed");
  pages.push(await page.content());
  expect(pages.join()).not.toContain("CODE-");
});

test("a rehearsal of another gateway is found with its queue, and one of its orders is refunded", async () => {
  const other = await world.open({ jobs: true });
  const { sku } = (await other.rehearsals.begin({ stock: 1 })).item;
  await other.queues.create({ name: sku, skus: [sku], grants: "turn" });
  await other.queues.join(sku, { userId: "di" });
  await expect.poll(async () => (await other.queues.entry(sku, "di")).state).toBe("granted");
  await other.reserve(order(sku, "di", { confirm: true }));
  const { text, card, button, link, rowOf } = await openAs(ADMIN, "queues");
  await text(rowOf(sku)).toContain("Done 1");
  await link("Sale").click();
  await text(".chips").toContain(sku);
  await link(sku).click();
  await text(card("Rehearsal")).toMatch(/Sold out.*waiting room/);
  await link("Its orders").click();
  await link(`1 × ${sku}`).click();
  await text(card("History")).toContain("has no history");
  await button("Refund: the order of di").click();
  await button("Refund the order").click();
  await text(card("Order")).toContain("Refunded Refunded 1 unit.");
  await other.rehearsals.end(sku);
});

test("it shows nothing without a key, keeps the key to itself, and offers support no buttons", async () => {
  const sku = await world.item(5);
  const id = await world.hold(sku, "eve");
  await world.expire(id);
  await world.gateway.items.adjust(sku, { idempotencyKey: "all", delta: -5 });
  await world.gateway.confirm(id, { paymentId: "pi_late" });
  await world.gateway.queues.create({ name: "gate", skus: [sku], grants: "turn" });
  const { page, urls, text, link, expectUsable } = await openAs({ key: "ключ" }, `item?sku=${sku}`);
  await text("main").toContain("That key is not known.");
  await enter(page, "Admin, staff or support key", SHOP.key);
  await text("main").toContain("A shop's key cannot open the console.");
  expect(await page.content()).not.toContain(sku);
  await expectUsable("sign-in");

  await enter(page, "Admin, staff or support key", SUPPORT.key);
  await text("body").toMatch(/sam, read only.*Sold out.*gate/);
  for (const [tab, shown] of [
    ["Its orders", "Refund due"],
    [`1 × ${sku}`, "refund due"],
    ["Sale", sku],
    ["Queues", "gate"],
    ["To pay back", "pi_late"],
    ["Consumers", "Nothing reads the feed"],
    ["Gateways", "serves this page"],
    ["Locks", "Nobody is waiting"],
  ]) {
    expect(await page.getByRole("button").count()).toBe(0);
    await link(tab).click();
    await text("main").toContain(shown);
  }
  const stored = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage, document.cookie, location]));
  expect(stored + urls.join()).not.toContain(SUPPORT.key);
});

test("a second payment is listed until it is marked as paid back", async () => {
  const id = await world.hold(await world.item(1), "flo");
  for (const paymentId of ["pi_first", "pi_second"]) await world.gateway.confirm(id, { paymentId });
  const { text, rowOf, button, focused, expectUsable } = await openAs(ADMIN, "payments");
  await text(rowOf("pi_second")).toContain("Paid twice User flo");
  await expectUsable("payments");
  await button("Mark paid back: pi_second").click();
  await button("It is paid back").click();
  await text(rowOf("pi_second")).toContain("Paid back Marked as paid back.");
  expect(await focused()).toBe("Mark paid back: pi_second");
  const { payments } = await world.gateway.reservations.toPayBack();
  expect(payments.map(({ paymentId }) => paymentId)).not.toContain("pi_second");
});

test("staff may settle a season's share and refund what was not given away, but not change an item", async () => {
  const { items, transfer } = world.gateway;
  const [fri, sat] = [await world.item(5), await world.item(5)];
  await items.create({ sku: "season", unlimited: true, pools: [fri, sat] });
  const id = await world.hold("season", "gil", { quantity: 3, confirm: true, paymentId: "pi_season" });
  await transfer(id, { idempotencyKey: "gift", toUserId: "hal", lines: [{ sku: "season", quantity: 1 }] });
  await items.cancel(sat);
  const { page, text, card, rowOf, button, link } = await openAs(STAFF, "payments");
  await text(rowOf("pi_season")).toContain(`3 × season (the share of ${sat})`);
  await button("Mark paid back: pi_season").click();
  await button("It is paid back").click();
  await text(rowOf("pi_season")).toContain("Marked as paid back.");
  await link("pi_season").click();
  await button("Refund: the order of gil").click();
  await button("Refund the order").click();
  await text(card("Order")).toContain("Refunded 2 units.");
  await link("Sale").click();
  await text("main").toContain(fri);
  expect(await page.getByRole("button").count()).toBe(0);
});
