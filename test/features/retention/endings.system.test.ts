import { drizzle } from "drizzle-orm/mysql2";
import { describe, expect, test } from "vitest";
import { createClient } from "../../../src/client/index.js";
import { subjectOf } from "../../../src/features/feed/batches.js";
import { lotOf } from "../../../src/features/queues/places.js";
import { MIGRATIONS } from "../../../src/gateway/migrations.js";
import { envOf, runCli, startCli } from "../../support/processes.js";
import { startReceiver } from "../../support/receiver.js";
import { serveGateway } from "../../support/service.js";
import { cart, order, together, useWorld } from "../../support/world.js";

const CLEAN = { ok: true, problems: [] };
const LATER = "2999-01-01T00:00:00Z";
const soon = () => new Date(Date.now() + 30_000).toISOString();
const seats = (...ids) => ({ units: ids.map((id) => ({ id })) });

async function retire({ items }, sku) {
  await items.update(sku, { paused: true });
  return items.archive(sku);
}

/** Every row of every table, with the events unpacked. */
async function dumpOf(world) {
  const tables = (await world.sql("show tables")).flatMap(Object.values);
  const rows = await Promise.all(tables.map((table) => world.sql(`select * from ${table}`)));
  return [...rows.flat(2).flatMap(Object.values).map(String), JSON.stringify(await world.events())].join("\n");
}

/** Runs the job on a gateway of its own, and closes that while the job waits for a reservation's row. */
async function stopAt(world, id, job) {
  const gateway = await world.open();
  const unlock = await world.holdOpen("select 1 from sg_reservations where id = uuid_to_bin(?) for update", [id]);
  const outcome = job(gateway).catch((error) => error);
  await world.rowWaiters();
  await gateway.close();
  await unlock();
  expect((await outcome).code).toBeOneOf(["busy", "unavailable"]);
}

describe("cancel and archive", () => {
  const world = useWorld();

  test("a cancelled item gives back all its units, and only its own lines of a sale", async () => {
    const { items, reservations, queues, confirm } = world.gateway;
    const [venue, shirt] = [await world.item(9, { perUserLimit: 3 }), await world.item(9)];
    const show = await world.item(undefined, { ...seats("a", "b", "c", "d"), pools: [venue] });
    const late = await world.hold(show, "late");
    await world.expire(late);
    const mixed = await world.hold(show, "mixed", { ...cart(shirt, show), confirm: true, paymentId: "p" });
    const held = await world.hold(show, "held", cart(show, shirt));
    await queues.create({ name: "list", skus: [show], grants: "hold", drawAt: LATER });
    await queues.join("list", { userId: "fan", ...cart(show) });

    const counts = { ok: true, released: 1, refunded: 1 };
    expect(await items.cancel(venue, { dryRun: true })).toMatchObject({
      ...counts,
      item: { state: "on_sale", sold: 1 },
    });
    expect(await items.cancel(venue, { actor: "ana", reason: "rain" })).toMatchObject({
      ...counts,
      item: { state: "closed" },
    });
    expect(await items.cancel(venue)).toMatchObject({ released: 0, refunded: 0 });
    expect(await world.statusOf(held)).toBe("released");
    expect((await reservations.history(mixed)).at(-1).data).toMatchObject({
      cancelled: venue,
      actor: "ana",
      reason: "rain",
    });
    expect(await world.gateway.reserve(order(show, "new"))).toMatchObject({ code: "closed" });
    expect(await confirm(late, { paymentId: "q" })).toMatchObject({ code: "refund_due" });
    expect((await reservations.toPayBack()).payments.map(({ cause }) => cause)).toEqual(["late", "cancelled"]);
    expect(await reservations.settle(mixed)).toMatchObject({ ok: true, replayed: false });
    expect(await queues.entry("list", "fan")).toMatchObject({ state: "lapsed" });
    expect(await queues.audit("list")).toEqual(CLEAN);
    for (const sku of [venue, show]) await world.expectBooks(sku, { held: 0, sold: 0 });
    await world.expectBooks(shirt, { held: 0, sold: 1 });
    expect(await items.reopen(venue)).toMatchObject({ item: { paused: true } });
    await items.update(venue, { paused: false });
    await world.hold(show, "again");
  });

  test.each([
    { strict: true, stock: 1 },
    { strict: false, stock: 0 },
  ])("a waiting list drops the entries for a cancelled item, and serves the rest: %o", async ({ strict, stock }) => {
    const { items, queues } = world.gateway;
    const [show, other] = [await world.item(0), await world.item(stock)];
    const name = `list-${show}`;
    await queues.create({ name, skus: [show, other], grants: "hold", strict });
    const carts = { only: cart(show), both: cart(show, other), rest: cart(other) };
    for (const [userId, lines] of Object.entries(carts)) await queues.join(name, { userId, ...lines });
    await items.cancel(show);
    const states = () => Promise.all(Object.keys(carts).map(async (user) => (await queues.entry(name, user)).state));
    await expect.poll(states).toEqual(["lapsed", "lapsed", stock ? "granted" : "waiting"]);
    expect(await queues.audit(name)).toEqual(CLEAN);
  });

  test("only a finished item can be archived", async () => {
    const { items } = world.gateway;
    const [onSale, upcoming] = [await world.item(1), await world.item(1, { opensAt: LATER })];
    for (const sku of [onSale, upcoming]) {
      for (const dryRun of [true, false])
        expect(await items.archive(sku, { dryRun })).toMatchObject({ code: "invalid_state" });
    }
    await world.hold(onSale, "last", { confirm: true });
    await items.cancel(upcoming);
    const others = [await world.item(1, { paused: true }), await world.item(1, { closesAt: "2001-01-01T00:00:00Z" })];
    for (const sku of [onSale, upcoming, ...others]) expect(await items.archive(sku)).toMatchObject({ ok: true });
  });

  test("no sale that races a cancellation outlives it", async () => {
    const [sku, other] = [await world.item(1000), await world.open()];
    const ids = await together(100, (user) => world.hold(sku, user));
    const racing = ids.flatMap((id, user) => [other.confirm(id), other.reserve(order(sku, user, { confirm: true }))]);
    expect(await world.gateway.items.cancel(sku)).toMatchObject({ ok: true });
    await Promise.all(racing);
    await world.expectBooks(sku, { available: 1000 });
  });

  test("an archived item's reservations never touch the next item with its sku", async () => {
    const { items, refund, confirm, reservations } = world.gateway;
    const venue = await world.item(9);
    const show = await world.item(5, { pools: [venue] });
    const stale = await world.open();
    const sold = (await stale.reserve(order(show, "sold", { quantity: 2, confirm: true }))).reservation.id;
    const late = await world.hold(show, "late");
    expect(await items.archive(show)).toMatchObject({ code: "invalid_state" });
    await world.expire(late);
    expect(await items.archive(venue)).toMatchObject({ code: "invalid_state", message: expect.stringContaining(show) });
    await items.update(show, { paused: true });
    for (const replayed of [false, true]) expect(await items.archive(show)).toMatchObject({ ok: true, replayed });
    expect(await items.archive("none")).toMatchObject({ code: "unknown_item" });
    expect(await items.get(show)).toBeNull();
    await world.expectBooks(venue, { sold: 2 });
    expect(await refund(sold, { idempotencyKey: "one", ...cart(show) })).toMatchObject({ ok: true });
    await world.expectBooks(venue, { sold: 1 });

    await retire(world.gateway, venue);
    expect(
      (await items.list()).items.map(({ sku }) => sku).filter((sku) => !/^item-/.test(sku) || sku === venue),
    ).toEqual([]);
    for (const sku of [venue, show]) await items.create({ sku, stock: 3 });
    expect(await stale.refund(sold, { idempotencyKey: "rest", all: true })).toMatchObject({
      reservation: { lines: [{ sku: show, refunded: 2 }] },
    });
    expect(await confirm(late)).toMatchObject({ code: "refund_due" });
    expect(await stale.reserve(order(show, "new"))).toMatchObject({ ok: true });
    await world.expectBooks(show, { stock: 3, available: 2, sold: 0 });
    await world.expectBooks(venue, { available: 3 });
    expect(JSON.stringify(await reservations.find("sold"))).not.toMatch(/itemId/);
  });

  test.each([
    ["alone", (gateway, input) => gateway.reserve(input)],
    ["in a transaction", (gateway, input) => drizzle(world.pool).transaction((tx) => gateway.reserve(input, { tx }))],
  ])("a gateway that remembers an archived item sells the next with its sku from its new pool, %s", async (_, buy) => {
    const [show, venue, stale] = [await world.item(1), await world.item(5), await world.open()];
    await stale.reserve(order(show, 1, { confirm: true }));
    await retire(world.gateway, show);
    await world.gateway.items.create({ sku: show, stock: 5, pools: [venue] });
    expect(await buy(stale, order(show, 2, { quantity: 2 }))).toMatchObject({ ok: true });
    await world.expectBooks(venue, { held: 2 });
  });

  test("an erasure or a cancellation can be stopped halfway with the audit true, and is finished by the next run", async () => {
    const venue = await world.item(2000);
    const sku = await world.item(2000, { pools: [venue] });
    await together(600, () => world.hold(sku, "regular", { confirm: true }));
    const [{ id }] = (await world.gateway.reservations.list({ sku, order: "newest", limit: 1 })).reservations;
    await world.gateway.items.update(sku, { paused: true });
    for (const job of [({ users }) => users.erase("regular"), ({ items }) => items.cancel(venue)]) {
      await stopAt(world, id, job);
      for (const each of [venue, sku]) if (await world.gateway.items.get(each)) await world.expectBooks(each, {});
      expect(await job(world.gateway)).toMatchObject({ ok: true });
      expect(await world.gateway.items.archive(sku)).toMatchObject({ ok: true });
    }
    await world.expectBooks(venue, { available: 2000 });
    expect(await dumpOf(world)).not.toContain("regular");
  });
});

describe("erase", () => {
  const world = useWorld();

  test("nothing of the user is left in a dump, and no figure changes", async () => {
    const { items, queues, users, amend, confirm, refund, release, webhooks } = world.gateway;
    const user = "SECRET-ünï'code";
    const receiver = await startReceiver(({ data }) => (data.userId === user ? 400 : 200));
    const sender = await world.open({
      webhooks: [
        { name: "hook", url: receiver.url, secret: receiver.secret, retryMs: 1, types: ["reservation.confirmed"] },
      ],
    });
    const venue = await world.item(200, { perUserLimit: 3 });
    const [show, dropped, old] = [
      await world.item(200, { pools: [venue] }),
      await world.item(5),
      await world.item(undefined, seats("a")),
    ];
    const own = (key) => ({ idempotencyKey: `SECRET-${key}`, metadata: { mail: "SECRET@example.com" } });
    const [id, neighbour] = await Promise.all([
      world.hold(dropped, user, own(1)),
      world.hold(show, "other", { metadata: { keep: 1 } }),
    ]);
    await amend(id, { idempotencyKey: "SECRET-amend", lines: [{ sku: show, quantity: 3 }] });
    expect(await users.erase(user)).toMatchObject({ code: "invalid_state" });
    // An event is set aside only once a later one has shown that the endpoint works.
    await confirm(id, { paymentId: "pay" });
    await confirm(neighbour);
    await expect.poll(async () => (await webhooks.listSetAside("hook")).setAside).toHaveLength(1);
    await sender.close();
    const partial = { idempotencyKey: "SECRET-refund", ...cart(show) };
    await refund(id, partial);
    await release(await world.hold(show, user, own(2)));
    await world.hold(old, user, { ...own(3), confirm: true });
    await retire(world.gateway, old);
    await queues.create({ name: "room", skus: [dropped], grants: "turn", maxActive: 0 });
    await queues.join("room", { userId: user });
    expect(await users.erase(user)).toMatchObject({ code: "invalid_state" });
    await queues.leave("room", user);

    const before = await items.list();
    const counts = { ok: true, reservations: 3, entries: 1, events: 9 };
    expect(await users.erase(user, { dryRun: true })).toEqual(counts);
    expect(await dumpOf(world)).toContain("SECRET");
    const { request, address } = await serveGateway(world.gateway);
    expect((await request("DELETE", `/v1/users/${encodeURIComponent(user)}`)).body).toEqual(counts);
    expect(await createClient({ url: address }).users.erase(user)).toEqual({
      ok: true,
      reservations: 0,
      entries: 0,
      events: 0,
    });
    expect(await dumpOf(world)).not.toContain("SECRET");
    expect(await world.sql("select 1 from sg_erasures")).toEqual([]);
    expect((await world.events()).at(-1)).toMatchObject({ type: "user.erased", data: { actor: "admin" } });
    expect(await items.list()).toEqual(before);
    expect((await world.gateway.reservations.history(neighbour))[0].data).toMatchObject({
      userId: "other",
      metadata: { keep: 1 },
    });
    expect(await queues.audit("room")).toEqual(CLEAN);

    expect(await refund(id, partial)).toMatchObject({ replayed: true });
    await world.hold(show, user, { quantity: 3 });
    expect(await refund(id, { idempotencyKey: "rest", all: true })).toMatchObject({ replayed: false });
    for (const sku of [venue, show]) await world.expectBooks(sku, { held: 3, sold: 1 });
  });

  test("no hash of a raffle's entrant is left, and the others keep their order", async () => {
    const { queues, users } = world.gateway;
    const sku = await world.item(1);
    await queues.create({ name: "raffle", skus: [sku], grants: "hold", drawAt: LATER, maxActive: 0 });
    const [entrant, ...others] = ["ana", "bo", "cy", "di"];
    for (const userId of [entrant, ...others]) await queues.join("raffle", { userId, ...cart(sku) });
    await queues.leave("raffle", entrant);
    const { token } = await queues.entry("raffle", entrant);
    await queues.update("raffle", { drawAt: new Date().toISOString() });
    await world.open({ jobs: true });
    await expect.poll(async () => (await queues.get("raffle")).draw.seed).not.toBeNull();
    const { seed } = (await queues.get("raffle")).draw;
    const traces = [String(lotOf(seed, entrant)), token, String(subjectOf.entriesOf(entrant))];
    const tracesLeft = (dump) => traces.filter((trace) => dump.includes(trace));
    await users.erase(entrant, { dryRun: true });
    expect(tracesLeft(await dumpOf(world))).toEqual(traces);

    expect(await users.erase(entrant)).toMatchObject({ ok: true, entries: 1 });
    expect(tracesLeft(await dumpOf(world))).toEqual([]);
    expect(await world.sql("select bucket from sg_entries where queue = 'raffle' and state = 'left'")).toEqual([
      { bucket: 0 },
    ]);
    // As an earlier release left it.
    await world.sql("update sg_entries set place = ? where queue = 'raffle' and state = 'left'", [traces[0]]);
    await world.sql(MIGRATIONS.flatMap(({ statements }) => statements).find((each) => each.includes("'erased-%'")));
    expect(tracesLeft(await dumpOf(world))).toEqual([]);
    others.sort((a, b) => lotOf(seed, a) - lotOf(seed, b));
    for (const [index, userId] of others.entries()) {
      expect(await queues.entry("raffle", userId)).toMatchObject({ position: index + 1 });
    }
    expect(await queues.audit("raffle")).toEqual(CLEAN);
  });
});

describe("prune", () => {
  const world = useWorld();
  const nothing = { events: 0, reservations: 0, items: 0, queues: 0, onceResults: 0 };

  test("it deletes what is old and ended, keeps what is still needed, and the feed goes on", async () => {
    const { queues, events, reservations, prune, confirm, amend, refund, once } = world.gateway;
    const [live, shared, venue] = [await world.item(9), await world.item(9), await world.item(9)];
    const old = await world.item(undefined, { ...seats("OLD-a", "OLD-b"), pools: [venue] });
    const gone = await world.hold(old, "OLD-user", { paymentId: "OLD-replaced" });
    await amend(gone, { idempotencyKey: "OLD-amend", lines: [{ sku: old, quantity: 2 }] });
    await confirm(gone, { paymentId: "OLD-pay" });
    await refund(gone, { idempotencyKey: "OLD-refund", ...cart(old) });
    const mixed = await world.hold(shared, "mixed", { ...cart(shared, live), confirm: true });
    const owed = await world.hold(shared, "owed", { confirm: true, paymentId: "first" });
    await confirm(owed, { paymentId: "second" });
    await queues.create({ name: "OLD-room", skus: [old], grants: "turn", maxActive: 0 });
    await queues.join("OLD-room", { userId: "OLD-fan" });
    await queues.update("OLD-room", { endsAt: "2001-01-01T00:00:00Z" });
    await expect.poll(() => retire(world.gateway, old)).toMatchObject({ ok: true });
    for (const sku of [venue, shared]) await retire(world.gateway, sku);
    await once("OLD-once", async () => 1);
    await once("year", async () => 1, { keepMs: 365 * 24 * 3_600_000 });
    await world.sql("update sg_locks set kept_until = stored_at where lock_key = 'OLD-once'");

    const all = (await events.list()).events;
    await expect(prune({ before: LATER })).rejects.toMatchObject({ code: "invalid_request", field: "before" });
    const sixDaysAgo = new Date(Date.now() - 6 * 24 * 3_600_000).toISOString();
    await expect(prune({ before: sixDaysAgo, force: true })).rejects.toThrow("allowRecent");
    expect(await prune({ before: all[0].at.replace(/^\d+/, "2000") })).toEqual({ ok: true, ...nothing, behind: [] });
    await world.sql(
      "insert into sg_consumers (kind, name, position, moved_at, failures) values ('webhook', 'slow', 2, now(), 0)",
    );
    const behind = [{ kind: "webhook", name: "slow", cursor: "2" }];
    const held = { ok: true, ...nothing, events: 2, queues: 1, onceResults: 1, behind };
    for (const dryRun of [true, false])
      expect(await prune({ before: soon(), allowRecent: true, dryRun })).toEqual(held);
    expect((await events.list({ after: "2" })).events.slice(0, -1)).toEqual(all.slice(2));

    const forced = { ok: true, ...nothing, events: all.length - 1, reservations: 1, items: 2, behind };
    for (const dryRun of [true, false])
      expect(await prune({ before: soon(), allowRecent: true, force: true, dryRun })).toEqual(forced);
    expect(await dumpOf(world)).not.toContain("OLD");
    expect(await once("year", async () => 2)).toEqual({ value: 1, replayed: true });
    expect(
      await world.sql("select 1 from sg_notes where ids in (uuid_to_bin(?), left(uuid_to_bin(?), 10))", [gone, gone]),
    ).toEqual([]);
    expect(await world.sql("select 1 from sg_keys where reservation_id = uuid_to_bin(?)", [gone])).toEqual([]);
    expect(await reservations.history(mixed)).toEqual([]);
    expect((await reservations.toPayBack()).payments).toMatchObject([{ paymentId: "second" }]);
    await world.expectBooks(live, { sold: 1 });

    const { request } = await serveGateway(world.gateway);
    for (const query of ["after=2", "after=0&types=item.created"]) {
      expect(await request("GET", `/v1/events?${query}`)).toMatchObject({ status: 410, code: "cursor_expired" });
    }
    await world.hold(live, "next");
    const next = [2, 3].map((step) => String(all.length + step));
    expect((await events.list()).events.map(({ id }) => id)).toEqual(next);
    expect(await world.gateway.consumers.list()).toMatchObject([{ behind: 2 }]);
    const seen = [];
    const reader = events.consume("new", (_tx, batch) => seen.push(...batch.map(({ id }) => id)));
    await expect.poll(() => seen).toEqual(next);
    await reader.stop();
  });
});

describe("the command line", () => {
  const world = useWorld();

  test("it says what it will touch, and acts only on a yes", async () => {
    const env = { ...envOf(world.urls), USER: "ana" };
    const answer = (text, ...args) => {
      const { child, ended } = startCli(args, env);
      child.stdin.end(text);
      return ended;
    };
    const sku = await world.item(5);
    await world.hold(sku, "buyer", { confirm: true, paymentId: "pay-1" });
    expect(await answer("", "items", "cancel", sku)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/refund 1 sale.*Nothing was changed/s),
    });
    await world.expectBooks(sku, { sold: 1, state: "on_sale" });
    expect(await answer("y\n", "items", "cancel", sku, "--reason", "rain")).toMatchObject({ code: 0 });
    const [found, owed] = await Promise.all(
      [["find", "pay-1"], ["to-pay-back"]].map((args) => runCli(["reservations", ...args], env)),
    );
    expect(found.stdout).toMatch(/refunded.*ana.*rain/);
    expect(owed.stdout).toMatch(/pay-1.*cancelled/);
    for (const args of [
      ["items", "archive", sku],
      ["users", "erase", "buyer"],
      ["prune", "--before", soon(), "--allow-recent"],
    ]) {
      expect(await runCli([...args, "--yes"], env)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Done:/) });
    }
  });
});
