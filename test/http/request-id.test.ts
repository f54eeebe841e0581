import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { createPublicServer } from "../../dist/http/public-server.js";
import { createWorkerServer } from "../../src/http/worker-server.js";
import { serveGateway } from "../support/service.js";
import { useWorld } from "../support/world.js";

const world = useWorld();
const UUID = /^[\da-f-]{36}$/;

async function idOfReply(app, url, given?) {
  const { headers } = await app.inject({ url, headers: given === undefined ? {} : { "x-request-id": given } });
  return headers["x-request-id"];
}

test("every listener's replies have the sender's request id, refusals too", async () => {
  const options = { gateway: world.gateway, logger: pino({ level: "silent" }), host: "127.0.0.1" };
  const others = [await createPublicServer(options), await createWorkerServer(options)];
  onTestFinished(() => Promise.all(others.map((app) => app.close())));
  for (const app of [(await serveGateway(world.gateway, { apiKey: "shop-secret" })).app, ...others]) {
    for (const url of ["/healthz", "/v1/items", "/entries/none", "/v1/items/%zz"])
      expect(await idOfReply(app, url, "Root=1-5f.a:7")).toBe("Root=1-5f.a:7");
  }
});

test("an id that is missing or not sane is replaced, in the reply and in the log", async () => {
  const { app, log } = await serveGateway(world.gateway);
  const ids = [];
  for (const given of [undefined, "", "a b", '"}', "x".repeat(129)]) ids.push(await idOfReply(app, "/v1/items", given));
  expect([...new Set(ids)]).toEqual(Array(5).fill(expect.stringMatching(UUID)));
  await expect.poll(() => log.flatMap((line) => JSON.parse(line).reqId ?? [])).toEqual(ids);
});

test("a request that Node cannot read gets an id too", async () => {
  const { address } = await serveGateway(world.gateway);
  const { status, headers } = await fetch(`${address}/${"x".repeat(20_000)}`);
  expect([status, headers.get("x-request-id")]).toEqual([431, expect.stringMatching(UUID)]);
});
