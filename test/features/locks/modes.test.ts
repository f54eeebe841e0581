import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { createGateway } from "../../../src/index.js";
import { order, silentLogger, tally, together } from "../../support/world.js";
import { counters, failureOf, holdKey, useLockWorld } from "./support.js";

const world = useLockWorld();

test("observe takes no lock, warns once for each name, and measures", async () => {
  const warnings = [];
  const logger = { ...silentLogger, warn: (_details, message) => warnings.push(message) };
  const { gateway, records } = await world.openRecorded({ modes: { coupon: "observe" } }, { logger });
  await holdKey(world.gateway, "key");
  await world.holdOpen("select 1 from counters where id = 1 for update");
  await together(2, () => gateway.withLock("key", () => sleep(30), { name: "coupon" }));
  expect(await gateway.lockRows(counters, 1, (_tx, rows) => rows, { name: "coupon" })).toEqual([{ id: 1, value: 0 }]);

  expect(warnings).toEqual(['"coupon" is in observe mode: it takes no lock, and protects nothing.']);
  const record = { name: "coupon", mode: "observe", outcome: "committed", gate: "unused" };
  expect(records).toMatchObject([record, record, { ...record, call: "lockRows" }]);
  expect(records[0].holdMs).toBeGreaterThan(25);
});

test("probe gives up after 100 ms, while enforce waits for its turn", async () => {
  const { gateway, records } = await world.openRecorded({ modes: { coupon: "probe" } });
  const release = await holdKey(world.gateway, "key");
  const options = { name: "coupon", waitMs: 30_000 };
  const probed = failureOf(gateway.withLock("key", () => {}, options));
  const enforced = gateway.withLock("key", () => "ran", { ...options, mode: "enforce" });
  expect(await probed).toMatchObject({ code: "busy" });
  await release();
  expect(await enforced).toBe("ran");
  await gateway.withLock("key", () => {}, options);

  expect(records).toMatchObject([
    { name: "coupon", call: "withLock", mode: "probe", outcome: "busy", holdMs: null, gate: "refused" },
    { mode: "enforce", outcome: "committed", holdMs: expect.any(Number), gate: "held" },
    { mode: "probe", outcome: "committed" },
  ]);
  expect(records[0].waitMs).toBeGreaterThan(95);
  expect(records[0].waitMs).toBeLessThan(500);
  expect(records[1].waitMs).toBeGreaterThan(95);
});

test("a listener that fails is logged, and the call still succeeds", async () => {
  const errors = [];
  const logger = { ...silentLogger, error: (_details, message) => errors.push(message) };
  const gateway = await world.open({ logger, locks: { onRecord: () => Promise.reject(new Error("full")) } });
  expect(await gateway.withLock("key", () => "ran")).toBe("ran");
  await expect.poll(() => errors).toEqual(["locks.onRecord failed: full"]);
});

test("inventory locks whatever the modes say", async () => {
  const sku = await world.item(1);
  const gateways = await together(2, () => world.open({ redis: null, locks: { modes: { [sku]: "observe" } } }));
  const results = await world.race(sku, ...gateways.map((gateway, user) => () => gateway.reserve(order(sku, user))));
  expect(tally(results)).toEqual({ won: 1, sold_out: 1 });
});

test("a wrong mode is refused at the start", async () => {
  const opening = createGateway({ ...world.urls, locks: { modes: { coupon: "enforced" } } });
  await expect(opening).rejects.toMatchObject({ code: "invalid_request", field: "locks.modes.coupon" });
});
