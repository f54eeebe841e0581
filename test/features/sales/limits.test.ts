import { expect, test } from "vitest";
import { boxOfficeOf, newKey } from "../../support/box-office.js";
import { tally, together, useWorld } from "../../support/world.js";

const world = useWorld();
const { create, reserve, sell, soldOf } = boxOfficeOf(world);
const one = (sku) => [{ sku, quantity: 1 }];
const BY_CARD = { stock: 500, limits: [{ by: "card", max: 1 }] };

test("twenty accounts with one card get one unit", async () => {
  const sku = await create(BY_CARD);
  const results = await together(20, (user) =>
    reserve(user, one(sku), { confirm: true, identities: { card: "fp_91" } }),
  );
  expect(tally(results)).toEqual({ won: 1, limit_reached: 19 });
  expect(results.find(({ ok }) => !ok)).toMatchObject({ by: "card", limit: 1 });
  expect(JSON.stringify([results, await world.gateway.events.list({ limit: 1000 })])).not.toContain("fp_91");
  expect(await soldOf(sku)).toEqual([1]);
});

test("a card that is known only at payment counts from then on", async () => {
  const sku = await create(BY_CARD);
  const ids = (await together(5, (user) => reserve(user, one(sku)))).map(({ reservation }) => reservation.id);
  await expect(world.gateway.confirm(ids[0], { paymentId: "p" })).rejects.toThrow('must have "card"');
  const paid = await Promise.all(
    ids.map((id) => world.gateway.confirm(id, { paymentId: id, identities: { card: "x" } })),
  );
  expect(tally(paid)).toEqual({ won: 1, refund_due: 4 });
  expect(await soldOf(sku)).toEqual([1]);
  expect(await world.gateway.items.get(sku)).toMatchObject({ held: 0 });
  await world.gateway.refund(paid.find(({ ok }) => ok).reservation.id, { ...newKey(), all: true });
  await sell("next", one(sku), { identities: { card: "x" } });
});

test("a limit for a time lets the buyer in again, and an override passes it", async () => {
  const sku = await create({ stock: 10, limits: [{ by: "user", max: 1, windowMs: 1000 }] });
  expect(tally(await together(3, () => reserve("ann", one(sku), { confirm: true })))).toEqual({
    won: 1,
    limit_reached: 2,
  });
  await expect.poll(async () => (await reserve("ann", one(sku), { confirm: true })).ok, { timeout: 10_000 }).toBe(true);
  await sell("ann", one(sku), { override: ["limits"], actor: "boss", reason: "A regular." });
  expect(await soldOf(sku)).toEqual([3]);
});

test("an override does not cover what the buyer adds to the hold afterwards", async () => {
  const sku = await create(BY_CARD);
  const { reservation } = await reserve("ann", one(sku), { override: ["limits"] });
  await world.gateway.amend(reservation.id, { ...newKey(), lines: [{ sku, quantity: 5 }] });
  const paid = await world.gateway.confirm(reservation.id, { paymentId: "ann", identities: { card: "x" } });
  expect(paid).toMatchObject({ code: "refund_due" });
});
