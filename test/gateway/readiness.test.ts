import { expect, test } from "vitest";
import { serveGateway } from "../support/service.js";
import { silentLogger, useWorld } from "../support/world.js";

const world = useWorld();

test("a gateway whose database has been replaced is unready, and its log says why once", async () => {
  const warnings = [];
  const gateway = await world.open({ logger: { ...silentLogger, warn: (_, message) => warnings.push(message) } });
  const { request } = await serveGateway(gateway);
  const probe = async () => (await request("GET", "/readyz")).status;
  expect(await probe()).toBe(200);
  await world.sql("update sg_secrets set secret = reverse(secret) where name = 'keys'");
  expect([await probe(), await probe()]).toEqual([503, 503]);
  expect(warnings.filter((line) => line.startsWith("Not ready"))).toEqual([
    expect.stringContaining("Restart the gateway"),
  ]);
  expect(await (await world.open()).isReady()).toBe(true);
});
