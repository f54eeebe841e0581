import { inspect } from "node:util";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { newSecret, startReceiver } from "../support/receiver.js";
import { order, together, useWorld } from "../support/world.js";

const world = useWorld();
const hookTo = ({ url, secret }, name, more = {}) => ({ name, url, secret, retryMs: 2, ...more });
const statusOf = async (name) => (await world.gateway.consumers.list()).find((each) => each.name === name);
const caughtUp = (name) => expect.poll(() => statusOf(name)).toMatchObject({ behind: 0 });
const typesFor = (events, id) => events.filter(({ reservationId }) => reservationId === id).map(({ type }) => type);

test("two gateways send each event once, signed with every secret, in parallel but in order for a reservation", async () => {
  const sku = await world.item(100);
  const [older, waiting] = [newSecret(), []];
  // The first request is answered only once another has arrived.
  const receiver = await startReceiver(async () => {
    if (receiver.requests.length === 1) await new Promise((resolve) => waiting.push(resolve));
    else waiting.pop()?.();
    return 200;
  });
  const types = ["reservation.held", "reservation.released"];
  const webhooks = [hookTo(receiver, "shop", { secret: [older, receiver.secret], types })];
  await together(2, () => world.open({ webhooks }));
  const ids = await together(40, async (user) => {
    const id = await world.hold(sku, `usér ${user}`);
    await world.gateway.extend(id, { holdMs: 900_000 });
    await world.gateway.release(id);
    return id;
  });
  await caughtUp("shop");
  for (const id of ids) expect(typesFor(receiver.accepted, id)).toEqual(types);
  expect(new Set(receiver.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(80);
  const [{ body, headers, event }] = receiver.requests;
  expect(new Webhook(older).verify(body, headers)).toMatchObject({ timestamp: event.at, data: { status: "held" } });
  expect(headers["webhook-id"]).not.toContain(".");
});

test("a redirect, a hang and Retry-After are retried with the same id, and an endless reply is cut off", async () => {
  const answers = [
    (response) => void response.writeHead(307, { location: "/elsewhere" }).end(),
    () => {},
    (response) => void response.writeHead(429, { "retry-after": "1" }).end(),
  ];
  const receiver = await startReceiver((_, response) => answers.shift()(response));
  const endless = await startReceiver((_, response) => void response.writeHead(200).write(Buffer.alloc(100_000)));
  answers.push(() => 204);
  const webhooks = [hookTo(receiver, "odd", { timeoutMs: 200 }), hookTo(endless, "endless", { timeoutMs: 600_000 })];
  await world.open({ webhooks });
  await world.item(1);
  await caughtUp("odd");
  await caughtUp("endless");
  const { requests } = receiver;
  expect(requests.map(({ url }) => url)).toEqual(Array(4).fill("/hook"));
  expect(new Set(requests.map(({ headers }) => headers["webhook-id"])).size).toBe(1);
  expect(requests[3].at - requests[2].at).toBeGreaterThan(990);
  expect(+requests[3].headers["webhook-timestamp"]).toBeGreaterThan(+requests[0].headers["webhook-timestamp"]);
  expect(endless.requests).toHaveLength(1);
});

test("a dead endpoint delays no other, keeps its backlog through a restart, and leaks no credentials", async () => {
  const [dead, alive, logged] = [await startReceiver(() => 500), await startReceiver(), []];
  const log = (...args) => logged.push(args);
  const url = dead.url.replace("//", "//shop:hunter%402@");
  const webhooks = [hookTo(dead, "dead", { url: `${url}?token=hunter3` }), hookTo(alive, "alive")];
  const gateway = await world.open({ webhooks, logger: { info: log, warn: log, error: log } });
  const sku = await world.item(100);
  await together(40, (user) => gateway.reserve(order(sku, user)));
  await caughtUp("alive");
  await expect.poll(async () => (await statusOf("dead")).failures).toBeGreaterThan(16);
  const shown = inspect([logged, await gateway.metrics(), await world.sql("select * from sg_consumers")], { depth: 9 });
  expect(shown).toContain("answered 500");
  expect(shown).not.toMatch(/hunter|whsec/);
  expect(dead.requests[0].headers.authorization).toBe(`Basic ${btoa("shop:hunter@2")}`);
  await gateway.close();
  expect(await statusOf("dead")).toMatchObject({ behind: 41, setAside: 0 });

  dead.answer = () => 200;
  await world.open({ webhooks });
  await caughtUp("dead");
  expect([dead.accepted.length, alive.accepted.length]).toEqual([41, 41]);
});

test("an event that is always refused is set aside, and can be sent again", async () => {
  const sku = await world.item(100);
  const receiver = await startReceiver(({ type, data }) =>
    data.userId === "bad" && type.endsWith("held") ? 400 : 200,
  );
  const gateway = await world.open({ webhooks: [hookTo(receiver, "picky")] });
  const [bad] = await Promise.all([world.hold(sku, "bad"), world.hold(sku, "good")]);
  await gateway.release(bad);
  await caughtUp("picky");
  expect(typesFor(receiver.accepted, bad)).toEqual(["reservation.released"]);
  expect(await gateway.metrics()).toContain('set_aside_events{kind="webhook",name="picky"} 1');
  const { setAside } = await gateway.webhooks.listSetAside("picky");
  expect(setAside).toMatchObject([
    { event: { reservationId: bad }, reason: "The endpoint answered 400.", resending: false },
  ]);

  receiver.answer = () => 200;
  expect(await world.gateway.webhooks.resend("picky", { ids: ["999999"] })).toEqual({ resending: 0 });
  expect(await world.gateway.webhooks.resend("picky", { ids: [setAside[0].event.id] })).toEqual({ resending: 1 });
  await expect.poll(() => statusOf("picky")).toMatchObject({ setAside: 0 });
  expect(typesFor(receiver.accepted, bad)).toEqual(["reservation.released", "reservation.held"]);
});

test.each([
  ["url", { url: "ftp://shop:hunter2@127.0.0.1" }],
  ["url", { url: "http://shop:hunter2%@127.0.0.1" }],
  ["secret", { secret: "hunter2" }],
  ["secret", { secret: [] }],
  ["types[0]", { types: ["reservation.*"] }],
])("a bad %s is refused without being repeated", async (field, bad) => {
  const error = await world.open({ webhooks: [hookTo(await startReceiver(), "bad", bad)] }).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_request", field: `webhooks[0].${field}` });
  expect(inspect(error)).not.toContain("hunter2");
});
