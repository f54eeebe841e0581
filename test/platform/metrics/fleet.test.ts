import { expect, test } from "vitest";
import { serveGateway } from "../../support/service.js";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();

const salesOf = ({ outcomes }) => outcomes.find(({ code }) => code === "ok")?.count ?? 0;
const figuresIn = (proxy) => proxy.count(/publish\s+\S+\s+\S+:figures:/);

test("any gateway has every gateway's figures, which go sealed, and only when asked for", async () => {
  const sku = await world.item(10);
  const { proxy, gateway: other } = await world.openBehindProxy("redis");
  await together(3, (user) => other.reserve(order(sku, user)));
  expect(figuresIn(proxy)).toBe(0);

  const { request } = await serveGateway(world.gateway);
  const read = async () => (await request("GET", "/v1/fleet")).body;
  await expect.poll(async () => (await read()).gateways.map(salesOf)).toEqual([0, 3]);
  const gateways = [{ state: "live" }, { state: "live", pid: process.pid, activeSkus: [sku] }];
  expect(await read()).toMatchObject({ scope: "fleet", gateways });
  expect(figuresIn(proxy)).toBeGreaterThan(0);
  expect(proxy.count(/activeSkus/)).toBe(0);
  expect(new Set(await together(5, () => world.gateway.fleet())).size).toBe(1);

  const { id } = (await read()).gateways[0];
  const forged = JSON.stringify({ type: "figures", askedAt: 1e12, figures: { id: "forged" } });
  expect(await world.redis.publish(world.keys.channelOf(`figures:${id}`), forged)).toBe(1);
  await other.close();
  await expect.poll(async () => (await read()).gateways.map(({ state }) => state)).toEqual(["live", "closed"]);
});

test("without Redis it has one process, and says so", async () => {
  const alone = await world.open({ redis: null });
  expect(await alone.fleet()).toMatchObject({ scope: "process", gateways: [{ state: "live", breaker: null }] });
});
