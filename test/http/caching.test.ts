import { request as strictRequest } from "undici";
import { expect, test } from "vitest";
import { serveGateway } from "../support/service.js";
import { order, useWorld } from "../support/world.js";

const world = useWorld();

test("no reply with a secret code may be stored, nor any other that has no ETag", async () => {
  const { request, reserve } = await serveGateway(world.gateway);
  const sku = await world.item(undefined, { units: [{ id: "GIFT-1" }], secret: true });
  const sold = await reserve(order(sku, "winner", { confirm: true }));
  const withCodes = [
    sold,
    await request("GET", `/v1/reservations/${sold.body.id}`),
    await request("GET", "/v1/reservations?userId=winner"),
    await request("POST", `/v1/reservations/${sold.body.id}/release`),
    await request("POST", "/v1/batch", { calls: [{ call: "reservations.get", args: [sold.body.id] }] }),
  ];
  for (const { body } of withCodes) expect(JSON.stringify(body)).toContain("GIFT-1");
  const paths = [`/v1/items/${sku}`, "/v1/items/none/units", "/readyz"];
  const others = await Promise.all(paths.map((path) => request("GET", path)));
  for (const { headers } of [...withCodes, ...others]) expect(headers["cache-control"]).toBe("no-store");
});

test.each([
  ["availability", "shop"],
  ["availability", "support"],
  ["units", "shop"],
])("unchanged %s is a 304 with no body, for a %s key", async (part, role) => {
  const { address } = await serveGateway(world.gateway, { keys: [{ name: "a", role, key: "k" }] });
  const sku = await world.item(undefined, { units: [{ id: "A-1" }] });
  async function get(known, of = sku) {
    const headers = { authorization: "Bearer k", "if-none-match": known };
    const reply = await strictRequest(`${address}/v1/items/${of}/${part}`, { headers });
    return { status: reply.statusCode, ...reply.headers, text: await reply.body.text() };
  }
  const { status, etag } = await get('"other"');
  expect(status).toBe(200);
  for (const known of [etag, `"other", W/${etag}`, "*"]) {
    const reply = await get(known);
    expect(reply).toMatchObject({ status: 304, etag, "cache-control": "no-cache", text: "" });
    expect(reply).not.toHaveProperty("content-length");
  }
  expect(await get("*", "none")).toMatchObject({ status: 404 });
});
