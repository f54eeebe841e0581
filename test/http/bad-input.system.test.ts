import { expect, test } from "vitest";
import { envOf, ROOT, start, startServe } from "../support/processes.js";
import { cpuMsOf, cpuMsSoFar, SMALL_AND_METERED } from "../support/processor-time.js";
import { order, times, useWorld } from "../support/world.js";

const world = useWorld();
/** For each refusal. Collecting every error took the service from 1.9 to 8 seconds. */
const MOST_CPU_MS = 1500;
const [SHOP, ADMIN] = ["key-of-the-web-shop", "key-of-the-admin"];

const listOf = (count, entry) => `[${times(count, entry)}]`;
const itemWith = (units) => `{"sku":"bad","units":${units}}`;
const batchOf = (count, call, input) => `{"calls":${listOf(count, () => `{"call":"${call}","args":[${input}]}`)}}`;
const orderOf = (unitId) =>
  `{"userId":1,"idempotencyKey":"k","lines":${listOf(100, () => `{"sku":"a","units":${listOf(1000, () => unitId)}}`)}}`;

/** Each has the key, the path, the fields that are refused, and the body. */
const BAD_REQUESTS = {
  "empty units": [ADMIN, "items", ["units[0].id"], () => itemWith(listOf(500_000, () => "{}"))],
  "name for id": [ADMIN, "items", ["units[0].name"], () => itemWith(listOf(499_000, (n) => `{"name":"${n}"}`))],
  "empty ids": [ADMIN, "items", ["units[0].id"], () => itemWith(listOf(500_000, () => '{"id":""}'))],
  "a bad last unit": [
    ADMIN,
    "items",
    ["units[499999].id"],
    () => itemWith(listOf(500_000, (n) => `{"id":${n < 499_999 ? `"${n}"` : n}}`)),
  ],
  "empty calls": [ADMIN, "batch", ["body"], () => `{"calls":[${"{},".repeat(4_000_000)}{}]}`],
  "a list of numbers": [ADMIN, "items", ["body"], () => itemWith(`[${"0,".repeat(6_000_000)}0]`)],
  "nested lists": [ADMIN, "items", ["body"], () => itemWith("[".repeat(6_000_000) + "]".repeat(6_000_000))],
  "unknown fields": [ADMIN, "items", ["body"], () => `{${times(1_000_000, (n) => `"${n.toString(36)}":0`)}}`],
  "a field of its own in each unit": [
    ADMIN,
    "items",
    ["body"],
    () => itemWith(listOf(500_000, (n) => `{"a${n.toString(36)}":0,"b${n.toString(36)}":0}`)),
  ],
  "numeric unit ids": [SHOP, "batch", times(5, () => "lines[0].units[0]"), () => batchOf(5, "reserve", orderOf("1"))],
  "empty unit ids": [SHOP, "batch", times(3, () => "lines[0].units[0]"), () => batchOf(3, "reserve", orderOf('""'))],
  "numeric skus": [
    SHOP,
    "batch",
    times(500, () => "[0]"),
    () =>
      batchOf(
        500,
        "items.getMany",
        listOf(1000, () => 1),
      ),
  ],
};

test("under a heap of 256 MB, the service refuses huge bad bodies and goes on selling", async () => {
  const keys = { STOCKGATE_API_KEY: SHOP, STOCKGATE_ADMIN_KEY: ADMIN };
  const service = await startServe(world.urls, { ...SMALL_AND_METERED, ...keys });
  const sku = await world.item(100);
  for (const [name, [key, path, fields, makeBody]] of Object.entries(BAD_REQUESTS)) {
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const body = makeBody();
    const cpuBefore = await cpuMsSoFar(service);
    const [text, sale] = await Promise.all([
      fetch(`${service.address}/v1/${path}`, { method: "POST", headers, body }).then((reply) => reply.text()),
      service.reserve(order(sku, name), headers),
    ]);
    const refusals = text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .map((line) => line.error ?? line);
    expect(refusals, name).toMatchObject(fields.map((field) => ({ code: "invalid_request", field })));
    expect(sale.status, name).toBe(201);
    expect((await cpuMsSoFar(service)) - cpuBefore, name).toBeLessThan(MOST_CPU_MS);
  }
  expect(service.child.exitCode).toBeNull();
  await world.expectBooks(sku, { held: Object.keys(BAD_REQUESTS).length });
});

test("so does the library", async () => {
  const program = `
    const gateway = await require("stockgate").createGateway({ mysql: process.env.MYSQL_URL, jobs: false });
    const many = (count, entry) => Array(count).fill(entry);
    const order = { userId: 1, idempotencyKey: "k", lines: [{ sku: "a", quantity: 1 }] };
    for (const call of [
      () => gateway.items.create({ sku: "bad", units: many(500_000, {}) }),
      () => gateway.items.create({ sku: "bad", units: many(500_000, { id: "", name: "a" }) }),
      () => gateway.reserve({ ...order, lines: many(100, { sku: "a", units: many(1000, 1) }) }),
      () => gateway.reserve({ ...order, metadata: { notes: many(100_000, many(100_000, 1)) } }),
    ]) await call().catch(({ code, field }) => console.log(code, field));
    await gateway.close();`;
  const env = { ...envOf(world.urls), ...SMALL_AND_METERED };
  const { code, stdout, stderr } = await start(process.execPath, ["--eval", `(async () => {${program}})()`], env, {
    cwd: ROOT,
  }).ended;
  const fields = ["units[0].id", "units[0].name", "lines[0].units[0]", "metadata"];
  expect([code, stdout]).toEqual([0, fields.map((field) => `invalid_request ${field}\n`).join("")]);
  expect(cpuMsOf({ stderr })).toBeLessThan(2 * MOST_CPU_MS);
});
