import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../../src/index.js";
import { cart, deadlineNotes, order, silentLogger, tally, times, together } from "../../support/world.js";
import { useYard } from "../../support/yard.js";

const own = useYard(() => ({}));
const noise = () => ({ noise: randomBytes(3000).toString("base64") });

async function open(server, options = {}) {
  const gateway = await createGateway({ mysql: server.url, jobs: false, logger: silentLogger, ...options });
  onTestFinished(() => gateway.close());
  return gateway;
}

async function startShop(settings = []) {
  const server = await own.yard.mysql(settings);
  onTestFinished(server.kill);
  await migrate({ mysql: server.url });
  return { server, gateway: await open(server) };
}

test("with the least max_allowed_packet, a crowd with the largest metadata buys, pays and lapses", async () => {
  const { server, gateway } = await startShop(["--max-allowed-packet=4M"]);
  await gateway.items.create({ sku: "hot", stock: 2000, shards: 1 });
  const buy = (holdMs) => together(1000, (user) => gateway.reserve(order("hot", user, { metadata: noise(), holdMs })));
  const holds = await buy(600_000);
  expect(tally(holds)).toEqual({ won: 1000 });
  expect(tally(await Promise.all(holds.map(({ reservation }) => gateway.confirm(reservation.id))))).toEqual({
    won: 1000,
  });
  expect(tally(await buy(100))).toEqual({ won: 1000 });
  await open(server, { jobs: true });
  await expect.poll(() => gateway.items.get("hot")).toMatchObject({ available: 1000, held: 0, sold: 1000 });

  const longest = (number) => `${number}`.padEnd(128, "x").replaceAll("x", "𝒳");
  const pools = times(8, (number) => longest(1000 + number));
  for (const sku of pools) await gateway.items.create({ sku, stock: 100, perUserLimit: 100 });
  const skus = times(100, longest);
  for (const sku of skus) await gateway.items.create({ sku, stock: 1, pools, perUserLimit: 1 });
  const largest = order("", longest(0), { ...cart(...skus), metadata: noise() });
  expect(await gateway.reserve(largest)).toMatchObject({ ok: true });
});

test("a reader with innodb_read_only is not ready, and never says sold_out", async () => {
  const { server, gateway } = await startShop();
  await gateway.items.create({ sku: "gone", stock: 0 });
  await gateway.items.create({ sku: "left", stock: 5 });
  await server.restart(["--innodb-read-only"]);
  expect(await server.sql("select @@read_only as readOnly")).toEqual([{ readOnly: 0 }]);
  expect(await gateway.isReady()).toBe(false);
  for (const sku of ["gone", "left"]) {
    await expect(gateway.reserve(order(sku, 1))).rejects.toMatchObject({ code: "unavailable" });
  }
});

test("out of space, sales are unavailable and the gateway is not ready until there is room", async () => {
  const { server, gateway } = await startShop();
  await server.restart(["--innodb-data-file-path=ibdata1:12M:autoextend:max:12M"]);
  await server.sql("alter table shop.sg_reservations tablespace innodb_system");
  await gateway.items.create({ sku: "hot", stock: 1_000_000 });
  expect(await gateway.isReady()).toBe(true);
  const buy = (user) => gateway.reserve(order("hot", user, { metadata: noise() })).catch((error) => error);
  await expect.poll(async () => tally(await together(200, buy)), { timeout: 60_000 }).toEqual({ unavailable: 200 });
  expect(await gateway.isReady()).toBe(false);
  await server.sql("alter table shop.sg_reservations tablespace innodb_file_per_table");
  await expect.poll(() => gateway.isReady()).toBe(true);
  expect(await buy(1)).toMatchObject({ ok: true });
  expect(await gateway.items.audit("hot")).toEqual({ ok: true, problems: [] });
});

test("while commits hang, as on a full disk, the gateway is not ready and leaves few statements hanging", async () => {
  const { server, gateway } = await startShop(["--plugin-load-add=semisync_source.so"]);
  expect(await gateway.isReady()).toBe(true);
  await server.sql("set global rpl_semi_sync_source_timeout = 600000, global rpl_semi_sync_source_enabled = on");
  await expect.poll(() => gateway.isReady()).toBe(false);
  for (const _probe of [1, 2]) expect(await gateway.isReady()).toBe(false);
  expect(await gateway.items.list()).toEqual({ items: [], next: null });
  const hanging = "select count(*) as count from information_schema.processlist where state like '%semi-sync%'";
  expect(await server.sql(hanging)).toEqual([{ count: 1 }]);
  await server.sql("set global rpl_semi_sync_source_enabled = off");
  await expect.poll(() => gateway.isReady()).toBe(true);
});

test("a flood of large lapsed holds does not keep another item's later holds waiting", async () => {
  const { server, gateway } = await startShop();
  const skus = times(100, (number) => `part-${number}`);
  for (const sku of [...skus, "other"]) await gateway.items.create({ sku, stock: 1000 });
  for (let wave = 0; wave < 10; wave++) {
    const carts = await together(100, (user) => gateway.reserve(order("", wave * 100 + user, cart(...skus))));
    expect(tally(carts)).toEqual({ won: 100 });
  }
  await server.sql("update shop.sg_reservations set expires_at = utc_timestamp(3)");
  await server.sql(deadlineNotes("true", "shop."));
  const buy = async (user) => (await gateway.reserve(order("other", user, { holdMs: 100 }))).reservation.id;
  const beforeSweep = await buy(1);
  await expect
    .poll(async () => (await gateway.reservations.get(beforeSweep)).expiresAt < new Date().toISOString())
    .toBe(true);
  await open(server, { jobs: true });
  await expect.poll(async () => (await gateway.items.get("part-0")).held).toBeLessThan(1000);
  for (const id of [beforeSweep, await buy(2)]) {
    await expect.poll(async () => (await gateway.reservations.get(id)).status).toBe("expired");
    const { updatedAt, expiresAt } = await gateway.reservations.get(id);
    expect(Date.parse(updatedAt) - Date.parse(expiresAt)).toBeLessThan(2000);
  }
  expect((await gateway.items.get("part-0")).held).toBeGreaterThan(500);
  await expect.poll(async () => (await gateway.items.get("part-0")).held, { timeout: 120_000 }).toBe(0);
});
