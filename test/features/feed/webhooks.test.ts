import { inspect } from "node:util";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test, vi } from "vitest";
import { startForwardProxy } from "../../support/forward-proxy.js";
import { newSecret, startReceiver } from "../../support/receiver.js";
import { order, silentLogger, together, useWorld } from "../../support/world.js";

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

const skusOf = ({ accepted }) => accepted.map(({ sku }) => sku);
const rowsOf = (name) => world.sql("select 1 from sg_consumers where ? in (name, fork_of)", [name]);

test("an event that takes the position of one that a restore has lost has another webhook-id", async () => {
  const receiver = await startReceiver();
  for (const _sale of ["lost", "new"]) {
    const gateway = await world.open({ webhooks: [hookTo(receiver, "restored")] });
    const [{ last }] = await world.sql("select coalesce(max(id), 0) as last from sg_event_batches");
    await world.item(1);
    await caughtUp("restored");
    await gateway.close();
    await world.sql("delete from sg_event_batches where id > ?", [last]);
    await world.gateway.consumers.remove("restored", "webhook");
  }
  const [lost, added] = receiver.requests;
  expect(added.event.id).toBe(lost.event.id);
  expect(added.headers["webhook-id"]).not.toBe(lost.headers["webhook-id"]);
});

test("processes that give one name other types or another URL each get all that they want", async () => {
  const [first, second] = [await startReceiver(), await startReceiver()];
  const [held, released] = ["reservation.held", "reservation.released"];
  const sku = await world.item(100);
  const hooks = [
    hookTo(first, "shared", { types: [held] }),
    hookTo(first, "shared", { types: [released] }),
    hookTo(second, "shared", { types: [held, released] }),
    hookTo(second, "shared", { types: [released, held] }),
  ];
  await Promise.all(hooks.map((hook) => world.open({ webhooks: [hook] })));
  await together(10, async (user) => world.gateway.release(await world.hold(sku, user)));
  await caughtUp("shared");
  expect([first.accepted.length, second.accepted.length]).toEqual([20, 20]);
  expect((await world.gateway.consumers.list()).filter(({ name }) => /shared|\p{Cc}/u.test(name))).toHaveLength(1);
  expect(await world.gateway.consumers.remove("shared", "webhook")).toEqual({ removed: true });
  expect(await rowsOf("shared")).toEqual([]);
});

test("a new URL goes on from the old one's cursor, and the old one is remembered for a day", async () => {
  const [old, next] = [await startReceiver(() => 503), await startReceiver()];
  const openFor = (receiver) => world.open({ webhooks: [hookTo(receiver, "moved")] });
  await (await openFor(old)).close();
  const sku = await world.item(1);
  const [event] = (await world.gateway.events.list({ limit: 1 })).events;
  const putAside = (position) =>
    world.sql("insert into sg_set_aside_events values ('moved', ?, ?, utc_timestamp(), 'Refused.', 0)", [
      position,
      JSON.stringify({ ...event, id: String(position), sku: "set aside" }),
    ]);
  await Promise.all([putAside(1), putAside(2)]);
  await world.gateway.webhooks.resend("moved", { ids: ["1"] });
  const moved = await openFor(next);
  await expect.poll(() => statusOf("moved")).toMatchObject({ behind: 0, setAside: 1 });
  expect(skusOf(next).sort()).toEqual([sku, "set aside"]);
  await moved.close();

  old.answer = () => 200;
  const back = await openFor(old);
  await expect.poll(() => skusOf(old)).toEqual([sku]);
  await back.close();
  await world.sql("update sg_consumers set running_until = running_until - interval 25 hour where name = 'moved'");
  await openFor(next);
  await expect.poll(() => rowsOf("moved")).toHaveLength(1);
  expect((await world.gateway.webhooks.listSetAside("moved")).setAside).toMatchObject([{ event: { id: "2" } }]);
});

test("a forgotten target is logged, and hands over only set-aside events of the types that are wanted", async () => {
  const [old, next, warnings] = [await startReceiver(), await startReceiver(), []];
  await (await world.open({ webhooks: [hookTo(old, "narrowed")] })).close();
  for (const [position, type] of ["item.created", "reservation.confirmed"].entries()) {
    const row = [position + 1, JSON.stringify({ id: String(position + 1), type, data: {} })];
    await world.sql("insert into sg_set_aside_events values ('narrowed', ?, ?, utc_timestamp(), 'Refused.', 0)", row);
  }
  await world.sql("update sg_consumers set running_until = running_until - interval 25 hour where name = 'narrowed'");
  const logger = { ...silentLogger, warn: (details) => warnings.push(details) };
  await world.open({ redis: null, logger, webhooks: [{ ...hookTo(next, "narrowed"), types: ["item.created"] }] });
  await expect.poll(() => warnings).toEqual([{ webhook: "narrowed", cursor: expect.any(String), setAside: 1 }]);
  const { setAside } = await world.gateway.webhooks.listSetAside("narrowed");
  expect(setAside).toMatchObject([{ event: { type: "item.created" } }]);
});

test("410 stops every process and is shown, and the next start sends the backlog", async () => {
  const [gone, alive, logged] = [await startReceiver(() => 410), await startReceiver(), []];
  const webhooks = [hookTo(gone, "gone"), hookTo(alive, "beside")];
  const logger = { ...silentLogger, error: (_, message) => logged.push(message) };
  await together(2, () => world.open({ webhooks, logger }));
  await world.item(1);
  await expect
    .poll(() => statusOf("gone"))
    .toMatchObject({ failures: 1, lastFailure: { message: expect.stringContaining("410") } });
  await world.item(1);
  await caughtUp("beside");
  expect(gone.requests).toHaveLength(1);
  expect(logged).toEqual([expect.stringMatching(/"gone" has stopped.*410/)]);
  expect(await statusOf("gone")).toMatchObject({ behind: 2, setAside: 0 });

  gone.answer = () => 200;
  await world.open({ webhooks });
  await expect.poll(() => statusOf("gone")).toMatchObject({ behind: 0, failures: 0 });
  expect(gone.accepted).toHaveLength(2);
});

test("429 slows the sender down", async () => {
  const receiver = await startReceiver(() => (receiver.requests.length === 1 ? 429 : 200));
  await world.open({ webhooks: [hookTo(receiver, "limited")] });
  await world.item(1);
  await caughtUp("limited");
  expect(receiver.requests[1].at - receiver.requests[0].at).toBeGreaterThan(990);
});

test("an event that is set aside after its user's erasure does not bring their id back", async () => {
  const sku = await world.item(9);
  let erased = null;
  const receiver = await startReceiver(async ({ data }) => {
    if (data.userId !== "SECRET") return 200;
    erased ??= world.gateway.users.erase("SECRET").then(() => world.item(1));
    await erased;
    return 400;
  });
  await world.open({ webhooks: [hookTo(receiver, "late")] });
  await world.hold(sku, "SECRET", { confirm: true });
  await expect.poll(() => statusOf("late")).toMatchObject({ setAside: 1 });
  const [{ event }] = (await world.gateway.webhooks.listSetAside("late")).setAside;
  expect(event).toMatchObject({
    id: receiver.requests[0].event.id,
    data: { userId: expect.stringMatching(/^erased-/) },
  });
});

function setProxyVariables(variables) {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

test("a proxy is used unless no_proxy names the endpoint", async () => {
  const [proxy, far, near] = [await startForwardProxy(), await startReceiver(), await startReceiver()];
  setProxyVariables({ http_proxy: proxy.url, no_proxy: new URL(near.url).host });
  await world.open({ webhooks: [hookTo(far, "far"), hookTo(near, "near")] });
  const sku = await world.item(1);
  await expect.poll(() => [skusOf(far), skusOf(near)]).toEqual([[sku], [sku]]);
  expect(proxy.asked).toEqual([`POST ${far.url}`]);
});

test("a proxy that never opens the tunnel is given up on, and one that is no URL is refused", async () => {
  const [proxy, receiver] = [await startForwardProxy({ isSilent: true }), await startReceiver()];
  setProxyVariables({ https_proxy: proxy.url, no_proxy: "" });
  const webhooks = [hookTo(receiver, "tunnel", { url: receiver.url.replace("http", "https"), timeoutMs: 100 })];
  const gateway = await world.open({ webhooks });
  await world.item(1);
  await expect.poll(() => proxy.asked.length).toBeGreaterThan(1);
  await gateway.close();
  expect((await statusOf("tunnel")).lastFailure.message).toContain("did not answer in 100 ms");

  setProxyVariables({ https_proxy: "//shop:hunter2@127.0.0.1" });
  const error = await world.open({ webhooks }).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_request", message: expect.stringContaining("HTTPS_PROXY") });
  expect(inspect(error)).not.toContain("hunter2");
});

test.each([
  ["url", { url: "ftp://shop:hunter2@127.0.0.1" }],
  ["url", { url: "http://shop:hunter2%@127.0.0.1" }],
  ["secret", { secret: "hunter2" }],
  ["secret", { secret: [] }],
  ["secret", { secret: newSecret().replace("=", "") }],
  ["secret", { secret: `whsec_${btoa("x".repeat(23))}` }],
  ["secret", { secret: `whsec_${"B".repeat(43)}=` }],
  ["types[0]", { types: ["reservation.*"] }],
])("a bad %s is refused without being repeated", async (field, bad) => {
  const error = await world.open({ webhooks: [hookTo(await startReceiver(), "bad", bad)] }).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "invalid_request", field: `webhooks[0].${field}` });
  expect(inspect(error)).not.toContain("hunter2");
});
