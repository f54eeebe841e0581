import { once } from "node:events";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { envOf, runCli, startServe } from "../support/processes.js";
import { order, tally, together, useWorld } from "../support/world.js";

const world = useWorld();

test("two serve processes, 3,000 buyers at once, 500 units: exactly 500 win", async () => {
  const services = await together(2, () => startServe(world.urls));
  const sku = "sneaker";
  await services[0].request("POST", "/v1/items", { sku, stock: 500, perUserLimit: 1 });

  const replies = await together(3000, (user) => services[user % 2].reserve(order(sku, user, { waitMs: undefined })));
  expect(tally(replies)).toEqual({ won: 500, sold_out: 2500 });
  expect(new Set(replies.map((reply) => reply.status))).toEqual(new Set([201, 409]));

  const winners = replies.filter((reply) => reply.ok).map((reply) => reply.body.id);
  const stored = await world.sql("select bin_to_uuid(id) as id from sg_reservations");
  expect(stored.map((row) => row.id).sort()).toEqual(winners.sort());
  await world.expectBooks(sku, { available: 0, held: 500 });
  expect(await runCli(["audit"], envOf(world.urls))).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("sneaker: ok"),
  });

  await world.sql("update sg_shards set available = 1 where shard = 7");
  const { code, stdout } = await runCli(["audit", "--json"], envOf(world.urls));
  expect([code, JSON.parse(stdout)]).toMatchObject([
    1,
    { ok: false, items: [{ sku, problems: [{ check: "balance" }] }] },
  ]);
});

test("on SIGTERM the requests under way are answered, and a client that never finishes does not hold the exit", async () => {
  const sku = await world.item(100);
  const service = await startServe(world.urls);
  const dawdler = connect(Number(new URL(service.address).port), "127.0.0.1").on("error", () => {});
  await once(dawdler, "connect");
  dawdler.write("POST /v1/items HTTP/1.1\r\n");

  const unlock = await world.lockRows(sku);
  await world.redis.set(await world.counterKey(sku), 100);
  const replies = together(40, (user) => service.reserve(order(sku, user)));
  await expect.poll(async () => world.redis.get(await world.counterKey(sku))).toBe("60");
  service.child.kill("SIGTERM");
  await service.waitFor(/Stopping/);
  await unlock();

  expect(tally(await replies)).toEqual({ won: 40 });
  expect(await service.ended).toMatchObject({ code: 0, stderr: "" });
  await world.expectBooks(sku, { held: 40 });
});
