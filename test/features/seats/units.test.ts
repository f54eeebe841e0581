import { drizzle } from "drizzle-orm/mysql2";
import { describe, expect, test } from "vitest";
import { serveGateway } from "../../support/service.js";
import { IS_OF_ITEM, order, tally, times, together, useWorld } from "../../support/world.js";

const world = useWorld();

const rowOf = (row, count, more = {}) =>
  times(count, (at) => ({ id: `${row}${at + 1}`, section: "S", row, place: at + 1, ...more }));
const withUnits = (units, more = {}) => world.item(undefined, { units, ...more });
const ask = (sku, user, line, more = {}, gateway = world.gateway) =>
  gateway.reserve(order(sku, user, { lines: [{ sku, ...line }], ...more }));
const unitsOf = (result) => result.reservation.lines[0].units;

async function freeOf(sku) {
  const [{ units }, { free }] = [await world.gateway.items.units(sku), await world.gateway.items.availability(sku)];
  const bytes = Buffer.from(free, "base64");
  return units.filter((_, at) => (bytes[at >> 3] >> (at & 7)) & 1).map(({ id }) => id);
}

describe("seats", () => {
  test("a party gets the best together, named seats or none, or a split if it allows one", async () => {
    const sku = await withUnits([
      ...rowOf("A", 5),
      ...rowOf("B", 4),
      ...rowOf("W", 1, { accessible: true, section: "T" }),
    ]);
    expect(unitsOf(await ask(sku, 1, { quantity: 4 }))).toEqual(["B1", "B2", "B3", "B4"]);
    expect(await ask(sku, 2, { units: ["A3", "B1"] })).toMatchObject({ code: "units_taken", units: ["B1"] });
    expect(await ask(sku, 2, { units: ["A3", "A3"] })).toMatchObject({ code: "units_taken", units: ["A3"] });
    expect(await ask(sku, 2, { units: ["A3", "Z"] })).toMatchObject({ code: "unknown_unit", units: ["Z"] });
    expect(unitsOf(await ask(sku, 2, { units: ["A3"] }, { idempotencyKey: "k" }))).toEqual(["A3"]);
    expect(await ask(sku, 2, { units: ["A4"] }, { idempotencyKey: "k" })).toMatchObject({ code: "key_reused" });
    expect(await ask(sku, 3, { quantity: 3 })).toMatchObject({ code: "not_together", largest: 2 });
    expect(await ask(sku, 3, { quantity: 1, sections: ["T"] })).toMatchObject({ code: "not_together", largest: 0 });
    expect(unitsOf(await ask(sku, 3, { quantity: 4, together: false }))).toEqual(["A1", "A2", "A4", "A5"]);
    expect(unitsOf(await ask(sku, 4, { quantity: 1, accessible: true }))).toEqual(["W1"]);
    expect(await ask(sku, 5, { quantity: 1 })).toMatchObject({ code: "sold_out" });
    await world.expectBooks(sku, { stock: 10, held: 10, hasUnits: true });
  });

  test("crowds at two gateways fill the house, whatever the shards, and no seat is sold twice", async () => {
    const venue = await world.item(1000, { perUserLimit: 4 });
    const sku = await withUnits(times(20, (row) => rowOf(`r${row}-`, 12)).flat(), { shards: 8, pools: [venue] });
    const gateways = await together(2, () => world.open());
    const results = await together(100, (user) => ask(sku, user, { quantity: 3 }, {}, gateways[user % 2]));
    expect(tally(results)).toEqual({ won: 80, sold_out: 20 });
    expect(new Set(results.filter(({ ok }) => ok).flatMap(unitsOf)).size).toBe(240);
    await world.expectBooks(sku, { held: 240 });
    await world.expectBooks(venue, { held: 240 });
  });

  test("a refused cart hides no seats from the next party of its round", async () => {
    const [sku, other] = await together(2, () => withUnits([...rowOf("A", 4), ...rowOf("B", 2)]));
    // Calls keep their order once the gateway knows the item, which it reads for an item that draws on it.
    await world.item(1, { pools: [sku] });
    const lines = [
      { sku, units: ["A2", "A3"] },
      { sku, quantity: 3, together: false },
      { sku: other, quantity: 5 },
    ];
    const [cart, party] = await Promise.all([
      world.gateway.reserve(order(sku, 1, { lines })),
      ask(sku, 2, { quantity: 2 }),
    ]);
    expect([cart.code, unitsOf(party)]).toEqual(["not_together", ["A1", "A2"]]);
  });

  test("a late payment gets the same seats or is refund_due", async () => {
    const sku = await withUnits(rowOf("A", 8));
    const [first, second] = [await ask(sku, 1, { quantity: 2 }), await ask(sku, 2, { quantity: 2 })];
    for (const { reservation } of [first, second]) await world.expire(reservation.id);
    await ask(sku, 3, { units: ["A1"] });
    expect(await world.gateway.confirm(first.reservation.id)).toMatchObject({ code: "refund_due" });
    expect(unitsOf(await world.gateway.confirm(second.reservation.id))).toEqual(["A3", "A4"]);
    expect(await world.gateway.refund(first.reservation.id, { idempotencyKey: "r", all: true })).toMatchObject({
      ok: true,
    });
    await world.expectBooks(sku, { held: 1, sold: 2 });
  });

  test("amend keeps, moves and grows a party, and a refund frees the seat that it names", async () => {
    const sku = await withUnits(rowOf("A", 9));
    const request = order(sku, 1, { lines: [{ sku, units: ["A3", "A4"] }] });
    const { id } = (await world.gateway.reserve(request)).reservation;
    const amend = (line) => world.gateway.amend(id, { idempotencyKey: crypto.randomUUID(), lines: [{ sku, ...line }] });
    await ask(sku, 2, { units: ["A5"] });
    expect(await amend({ quantity: 2 })).toMatchObject({ replayed: true });
    expect(await amend({ quantity: 2, sections: ["S"] })).toMatchObject({ replayed: true });
    expect(await amend({ quantity: 5 })).toMatchObject({ code: "not_together", largest: 4 });
    expect(unitsOf(await amend({ units: ["A4", "A9"] }))).toEqual(["A4", "A9"]);
    expect(unitsOf(await amend({ quantity: 4 }))).toEqual(["A1", "A2", "A3", "A4"]);
    await world.gateway.confirm(id);
    const refund = (key, line, more = {}) =>
      world.gateway.refund(id, { idempotencyKey: key, lines: [{ sku, ...line }], ...more });
    expect(unitsOf(await refund("a", { units: ["A2"] }))).toEqual(["A1", "A3", "A4"]);
    expect(await refund("a", { units: ["A1"] })).toMatchObject({ code: "key_reused" });
    expect(await refund("b", { units: ["A2"] })).toMatchObject({ code: "over_refund" });
    expect(unitsOf(await refund("b", { quantity: 1 }, { restock: false }))).toEqual(["A1", "A3"]);
    expect(await world.gateway.reserve(request)).toMatchObject({ replayed: true });
    expect(await freeOf(sku)).toEqual(["A2", "A6", "A7", "A8", "A9"]);
    await world.expectBooks(sku, { stock: 8, sold: 2, held: 1 });
  });

  test("units are added and removed in mid-sale, and another gateway's plan follows", async () => {
    const sku = await withUnits(rowOf("A", 3));
    const other = await world.open();
    await ask(sku, 1, { units: ["A1"] }, {}, other);
    const adjust = (idempotencyKey, change) => world.gateway.items.adjust(sku, { idempotencyKey, ...change });
    expect(await adjust("a", { remove: ["A1"] })).toMatchObject({ code: "units_taken" });
    await expect(adjust("a", { add: [{ id: "A2" }] })).rejects.toMatchObject({ field: "add[0].id" });
    await expect(adjust("a", { add: [{ ...rowOf("A", 1)[0], id: "twin" }] })).rejects.toMatchObject({
      field: "add[0].place",
    });
    await expect(adjust("a", { delta: 1 })).rejects.toMatchObject({ field: "delta" });
    const change = { remove: ["A2"], add: rowOf("A", 5).slice(3) };
    for (const replayed of [false, true])
      expect(await adjust("a", change)).toMatchObject({ replayed, item: { stock: 4 } });
    expect(await adjust("a", { add: [{ id: "new" }] })).toMatchObject({ code: "key_reused" });
    expect(await freeOf(sku)).toEqual(["A3", "A4", "A5"]);
    expect(await ask(sku, 2, { units: ["A2"] }, {}, other)).toMatchObject({ code: "unknown_unit" });
    await adjust("b", { add: [rowOf("A", 2)[1]] });
    expect(unitsOf(await ask(sku, 2, { quantity: 4 }, {}, other))).toEqual(["A2", "A3", "A4", "A5"]);
    await world.expectBooks(sku, { held: 5 });
  });

  test("crowds at two gateways get every code once, while both add more", async () => {
    const codesOf = (batch) => times(10, (at) => ({ id: `${batch}-${at}` }));
    const sku = await withUnits(codesOf("first"), { shards: 4 });
    const gateways = await together(2, () => world.open());
    // Each batch is added before its ten buyers come, so nobody finds the item sold out.
    const results = await together(4, async (shop) => {
      const bought = [];
      for (let batch = shop; batch < 40; batch += 4) {
        await gateways[shop % 2].items.adjust(sku, { idempotencyKey: `${batch}`, add: codesOf(batch) });
        const buy = (user) => ask(sku, `${batch}-${user}`, { quantity: 1 }, { waitMs: 30_000 }, gateways[user % 2]);
        bought.push(...(await together(10, buy)));
      }
      return bought;
    });
    expect(tally(results.flat())).toEqual({ won: 400 });
    expect(new Set([...results.flat().flatMap(unitsOf), ...(await freeOf(sku))]).size).toBe(410);
    await world.expectBooks(sku, { stock: 410, held: 400 });
  });

  test("a round reads no unit once the plan is known, and works in the caller's transaction", async () => {
    const sku = await withUnits(rowOf("A", 6));
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    for (const user of [1, 2]) await ask(sku, user, { quantity: 2 }, {}, gateway);
    const result = await drizzle(world.pool).transaction((tx) =>
      gateway.reserve(order(sku, 3, { quantity: 2 }), { tx }),
    );
    expect([unitsOf(result), proxy.count(/from `sg_units`/)]).toEqual([["A5", "A6"], 1]);
    await world.expectBooks(sku, { held: 6 });
  });

  test("after several additions, a gateway reads only the units that it lacks", async () => {
    const sku = await withUnits(rowOf("A", 2));
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    await ask(sku, 1, { quantity: 2 }, {}, gateway);
    const additions = [rowOf("Bühne 🎭", 1, { accessible: true, rank: 7, x: 0.1, y: 2 }), [{ id: 'a "box"' }]];
    for (const [key, add] of additions.entries())
      await world.gateway.items.adjust(sku, { idempotencyKey: `${key}`, add });
    expect(unitsOf(await ask(sku, 2, { quantity: 1 }, {}, gateway))).toEqual(['a "box"']);
    expect(proxy.count(/from `sg_units`/)).toBe(2);
  });

  test("the gateway that creates an item reads none of its units back", async () => {
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    const sku = `made-${crypto.randomUUID()}`;
    const units = [
      ...rowOf("A", 2, { accessible: true }),
      ...rowOf("B", 3, { rank: 9 }),
      ...rowOf("C", 2, { rank: 1 }),
    ];
    await gateway.items.create({ sku, units });
    expect(unitsOf(await ask(sku, 1, { quantity: 2 }, {}, gateway))).toEqual(["C1", "C2"]);
    // A gateway that has read the plan goes on where the first left off.
    expect(unitsOf(await ask(sku, 2, { quantity: 3 }))).toEqual(["B1", "B2", "B3"]);
    expect(unitsOf(await ask(sku, 3, { quantity: 2, accessible: true }, {}, gateway))).toEqual(["A1", "A2"]);
    expect(proxy.count(/from `sg_units`/)).toBe(0);
    await world.expectBooks(sku, { held: 7 });
  });

  test("a look at the free seats loads the plan, once, before anybody buys", async () => {
    const sku = await withUnits(rowOf("A", 6));
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    await gateway.items.availability(sku);
    await expect.poll(() => proxy.count(/from `sg_units`/)).toBe(1);
    await gateway.items.availability(sku);
    expect(unitsOf(await ask(sku, 1, { quantity: 2 }, {}, gateway))).toEqual(["A1", "A2"]);
    expect(proxy.count(/from `sg_units`/)).toBe(1);
  });

  test("MySQL refuses a second owner even if the bitmap is wrong, and the audit says so", async () => {
    const sku = await withUnits(rowOf("A", 2));
    await ask(sku, 1, { units: ["A1"] });
    await world.sql("update sg_unit_states set free = to_base64(x'03') where item_id = ?", [await world.idOf(sku)]);
    await expect(ask(sku, 2, { units: ["A1"] })).rejects.toThrow("ER_DATA_OUT_OF_RANGE");
    // In this mode MySQL only warns of many a bad value.
    await drizzle(world.pool).transaction(async (tx) => {
      await tx.execute("set sql_mode = ''");
      const second = world.gateway.reserve(order(sku, 2, { lines: [{ sku, units: ["A1"] }] }), { tx });
      await expect(second).rejects.toThrow("ER_DATA_OUT_OF_RANGE");
      await tx.execute("set sql_mode = default");
    });
    expect(await world.gateway.items.get(sku)).toMatchObject({ available: 1, held: 1 });
    await world.sql("update sg_unit_owners set owned = 2 where item_id = ?", [await world.idOf(sku)]);
    expect((await world.gateway.items.audit(sku)).problems.map(({ message }) => message)).toEqual([
      "2 units are free, but the shards count 1 available.",
      "1 units are free, though they have an owner.",
      "The reservations and the units' owners disagree on 2 units.",
    ]);
  });

  test("the audit finds a unit that two reservations name", async () => {
    const sku = await withUnits(rowOf("A", 2));
    await ask(sku, 1, { units: ["A1"] });
    await ask(sku, 2, { units: ["A2"] });
    const sameSeat = "update sg_reservations set `lines` = json_set(`lines`, '$[0].ordinals[0]', 0)";
    await world.sql(`${sameSeat} where ${IS_OF_ITEM}`, [await world.idOf(sku)]);
    expect((await world.gateway.items.audit(sku)).problems.map(({ message }) => message)).toEqual([
      "The reservations and the units' owners disagree on 2 units.",
    ]);
  });

  test("a lost bitmap is an error that names the item, and no refusal", async () => {
    const sku = await withUnits(rowOf("A", 2));
    await world.sql("delete from sg_unit_states where item_id = ?", [await world.idOf(sku)]);
    await expect(ask(sku, 1, { quantity: 1 })).rejects.toThrow(`The item "${sku}" has no row in sg_unit_states.`);
  });

  test("over HTTP, the plan and the availability have ETags", async () => {
    const { address, request, reserve } = await serveGateway(world.gateway);
    await request("POST", "/v1/items", { sku: "hall", units: times(300, (row) => rowOf(`r${row}-`, 100)).flat() });
    const get = (part, tag = "") => fetch(`${address}/v1/items/hall/${part}`, { headers: { "if-none-match": tag } });
    const tags = await Promise.all(
      ["units", "availability"].map(async (part) => {
        const reply = await get(part);
        await reply.body.cancel();
        return [part, reply.headers.get("etag")];
      }),
    );
    const statuses = () => Promise.all(tags.map(async ([part, tag]) => (await get(part, tag)).status));
    expect(await statuses()).toEqual([304, 304]);
    expect(await reserve(order("hall", 1, { lines: [{ sku: "hall", units: ["r0-1"] }] }))).toMatchObject({
      status: 201,
    });
    expect(await statuses()).toEqual([304, 200]);
    expect(await request("GET", `/v1/items/${await world.item(1)}/units`)).toMatchObject({ status: 404 });
  });
});

test("a code is shown only once it is paid, is the same on every notice, and is never sold again", async () => {
  const codes = times(3, (at) => ({ id: `SECRET-${at}` }));
  const sku = await withUnits(codes, { secret: true });
  const held = await ask(sku, 1, { quantity: 1 }, { idempotencyKey: "k" });
  expect(await ask(sku, 1, { units: ["SECRET-0"] }, { idempotencyKey: "k" })).toMatchObject({ code: "key_reused" });
  expect(unitsOf(held)).toBeUndefined();
  await expect(ask(sku, 2, { units: ["SECRET-1"] })).rejects.toMatchObject({ field: "lines" });
  await world.expire(held.reservation.id);
  expect(unitsOf(await ask(sku, 2, { quantity: 1 }, { confirm: true }))).toEqual(["SECRET-0"]);
  const { id } = held.reservation;
  for (const _notice of [1, 2])
    expect(unitsOf(await world.gateway.confirm(id, { paymentId: "p" }))).toEqual(["SECRET-1"]);
  const refunded = await world.gateway.refund(id, { idempotencyKey: "r", all: true });
  await expect(world.gateway.items.adjust(sku, { idempotencyKey: "a", add: [codes[1]] })).rejects.toThrow(
    /^add\[0\].id is that of/,
  );
  await world.gateway.items.adjust(sku, { idempotencyKey: "a", add: [{ id: "SECRET-new" }] });
  expect(unitsOf(await ask(sku, 3, { quantity: 2 }, { confirm: true }))).toEqual(["SECRET-2", "SECRET-new"]);
  expect(JSON.stringify([refunded, await world.events(), await world.gateway.items.units(sku)])).not.toContain(
    "SECRET",
  );
  await world.expectBooks(sku, { stock: 3, sold: 3 });
});

test("a secret item's version says nothing of its codes", async () => {
  const sku = await withUnits([{ id: "first" }], { secret: true });
  await world.gateway.items.adjust(sku, { idempotencyKey: "a", add: [{ id: "1234" }] });
  const { version } = await world.gateway.items.units(sku);
  await world.sql("update sg_items set plan_token = plan_token + 1 where sku = ?", [sku]);
  expect(await world.gateway.items.units(sku)).toEqual({ units: [], version });
});

test.each([
  [{ units: [{ id: "a" }], stock: 1 }, "stock"],
  [{ units: [{ id: "a" }, { id: "a" }] }, "units[1].id"],
  [{ stock: 1, secret: true }, "secret"],
])("%o is refused", async (input, field) => {
  await expect(world.gateway.items.create({ sku: "bad", ...input })).rejects.toMatchObject({ field });
});
