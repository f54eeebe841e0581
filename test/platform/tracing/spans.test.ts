import { context, propagation, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { createConnection } from "mysql2/promise";
import { expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../../../src/client/index.js";
import { defineStateMachine } from "../../../src/index.js";
import { startRush, untilOwned } from "../../support/fleet.js";
import { serveGateway } from "../../support/service.js";
import { order, together, useWorld } from "../../support/world.js";

const world = useWorld();

/** The real SDK, for one test. It starts after the gateway. */
function startSdk(...processors) {
  const exporter = new InMemorySpanExporter();
  const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter), ...processors] });
  provider.register();
  onTestFinished(() => {
    for (const api of [trace, context, propagation]) api.disable();
  });
  const named = (name) => exporter.getFinishedSpans().filter((span) => span.name === `stockgate.${name}`);
  return {
    named,
    all: () => exporter.getFinishedSpans(),
    roundOf: ({ links }) => named("round").find((round) => idOf(round) === links.at(-1).context.spanId),
    /** Does the work in a new trace, and gives the spans right under its root. */
    request: (work) =>
      provider.getTracer("shop").startActiveSpan("request", { root: true }, async (root) => {
        await work();
        return exporter.getFinishedSpans().filter((span) => span.parentSpanContext?.spanId === idOf(root));
      }),
  };
}

const idOf = (span) => span.spanContext().spanId;
const outcomeOf = ({ attributes }) => attributes["stockgate.outcome"];

test("each buyer has one span, which is linked to the round that they share", async () => {
  const sku = await world.item(5);
  const { request, roundOf } = startSdk();
  const traces = await together(5, (user) => request(() => world.gateway.reserve(order(sku, user))));
  expect(traces.map((spans) => spans.map(({ name }) => name))).toEqual(Array(5).fill(["stockgate.reserve"]));
  const [calls, round] = [traces.flat(), roundOf(traces[0][0])];
  expect(calls.map((call) => [outcomeOf(call), roundOf(call)])).toEqual(Array(5).fill(["ok", round]));
  expect(round.attributes).toMatchObject({ "stockgate.outcome": "committed", "stockgate.calls": 5 });
  expect(round.parentSpanContext).toBeUndefined();
  expect(round.links.map((link) => link.context.spanId)).toEqual(calls.map(idOf));
  expect(calls[0].attributes["stockgate.hold_ms"]).toBe(round.attributes["stockgate.hold_ms"]);
});

test("a wait for locked rows shows as one", async () => {
  const sku = await world.item(5);
  const { named } = startSdk();
  const unlock = await world.lockRows(sku);
  const buying = world.hold(sku, 1);
  await expect.poll(() => named("round").length).toBeGreaterThan(0);
  await unlock();
  await buying;
  const [{ attributes }] = named("reserve");
  expect(outcomeOf(named("round")[0])).toBe("not_committed");
  expect(attributes["stockgate.rounds"]).toBe(named("round").length);
  expect(attributes["stockgate.lock_wait_ms"]).toBeGreaterThan(90);
  expect(attributes["stockgate.wait_ms"]).toBeGreaterThanOrEqual(attributes["stockgate.lock_wait_ms"]);
});

test("a call in its caller's transaction has its wait for locked rows", async () => {
  const sku = await world.item(5);
  const tx = await createConnection({ uri: world.urls.mysql, allowPublicKeyRetrieval: true });
  onTestFinished(() => tx.end());
  await tx.beginTransaction();
  const { request } = startSdk();
  const unlock = await world.lockRows(sku);
  const [span] = await request(() => world.gateway.reserve(order(sku, 1, { waitMs: 300 }), { tx }));
  await unlock();
  expect(outcomeOf(span)).toBe("busy");
  for (const time of ["wait_ms", "lock_wait_ms"]) expect(span.attributes[`stockgate.${time}`]).toBeGreaterThan(90);
});

test("long work counts each wait once, however many of its commands shared it", async () => {
  const sku = await world.item(200);
  await together(200, (user) => world.hold(sku, user));
  const { request } = startSdk();
  const [{ attributes, duration }] = await request(() => world.gateway.items.cancel(sku, {}));
  const [waitMs, holdMs] = [attributes["stockgate.wait_ms"], attributes["stockgate.hold_ms"]];
  expect(holdMs).toBeGreaterThan(0);
  expect(waitMs + holdMs).toBeLessThanOrEqual(duration[0] * 1000 + duration[1] / 1e6);
});

test("a once that is replayed and a transition that is refused say so", async () => {
  await world.sql("create table parcels (id int primary key, state varchar(9))");
  await world.sql("insert into parcels values (1, 'new')");
  const table = mysqlTable("parcels", { id: int().primaryKey(), state: varchar({ length: 9 }) });
  const machine = defineStateMachine({
    table,
    column: "state",
    transitions: [{ from: "new", event: "send", to: "sent" }],
  });
  const { request } = startSdk();
  const spans = await request(async () => {
    for (const _time of [1, 2]) {
      await world.gateway.once("parcel", () => ({ ok: false, code: "own" }));
      await world.gateway.transition(machine, 1, "send");
    }
  });
  expect(spans.map(outcomeOf)).toEqual(["ok", "ok", "replayed", "invalid_state"]);
});

test("without an SDK, no call touches the API, and the client sends no trace", async () => {
  const sku = await world.item(5);
  const client = createClient({ url: (await serveGateway(world.gateway)).address });
  const uses = [
    vi.spyOn(trace, "getTracer"),
    vi.spyOn(context, "active"),
    vi.spyOn(context, "with"),
    vi.spyOn(propagation, "extract"),
  ];
  const sent = vi.spyOn(globalThis, "fetch");
  onTestFinished(() => void vi.restoreAllMocks());
  const work = () => world.gateway.withLock("key", () => client.reserve(order(sku, 1)));
  await work();
  expect(uses.map(({ mock }) => mock.calls.length)).toEqual([0, 0, 0, 0]);
  expect(sent.mock.calls[0][1].body).not.toContain("trace");
  startSdk();
  await work();
  for (const use of uses) expect(use).toHaveBeenCalled();
});

function usePropagator(propagator) {
  propagation.disable();
  propagation.setGlobalPropagator({ extract: (given) => given, fields: () => [], ...propagator });
}

test("the client sends no baggage, whatever a propagator calls it", async () => {
  const client = createClient({ url: (await serveGateway(world.gateway)).address });
  startSdk();
  const received = [];
  usePropagator({
    inject(given, carrier, { set }) {
      set(carrier, "own-trace", "t");
      for (const [name, { value }] of propagation.getBaggage(given)?.getAllEntries() ?? [])
        set(carrier, `own-${name}`, value);
    },
    extract: (given, carrier) => received.push(carrier) && given,
  });
  const baggage = propagation.createBaggage({ email: { value: "ana@example.com" } });
  await context.with(propagation.setBaggage(context.active(), baggage), () => client.items.get("x"));
  expect(received).toEqual([{ "own-trace": "t" }]);
});

test.each(["inject", "extract"])("a propagator that throws in %s changes no answer", async (hook) => {
  const sku = await world.item(5);
  const { address, reserve } = await serveGateway(world.gateway);
  startSdk();
  usePropagator({ inject() {}, [hook]: () => decodeURIComponent("%") });
  expect(await createClient({ url: address }).reserve(order(sku, 1))).toMatchObject({ ok: true });
  expect(await reserve(order(sku, 2))).toMatchObject({ status: 201 });
});

test("spans tell the outcome, and hold no user, key, code, result or message", async () => {
  const { gateway } = world;
  const { request, all } = startSdk();
  const sku = "HIDDEN-sku";
  const input = order(sku, "HIDDEN-user", { idempotencyKey: "HIDDEN-key", confirm: true });
  const spans = await request(async () => {
    await gateway.items.create({ sku, secret: true, units: [{ id: "HIDDEN-code" }] });
    await gateway.reserve(input);
    await gateway.reserve(input);
    await gateway.reserve(order(sku, "HIDDEN-late"));
    await gateway.reserve({ ...input, HIDDEN: 1 }).catch(() => {});
    await gateway.withLock("HIDDEN-lock", () => ({ ok: false, code: "HIDDEN-result" }));
    await gateway.withLock("HIDDEN-lock", () => Promise.reject(new Error("HIDDEN-error"))).catch(() => {});
  });
  expect(spans.map(outcomeOf).join(" ")).toBe("ok ok replayed sold_out invalid_request ok callback_failed");
  const failed = spans.filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(failed.map(outcomeOf)).toEqual(["invalid_request", "callback_failed"]);
  const told = all().map(({ name, attributes, events, links, status }) => [name, attributes, events, links, status]);
  expect(JSON.stringify(told)).not.toContain("HIDDEN");
});

test("a lock's span has its waits, and is the parent of what its callback does", async () => {
  const { request, named } = startSdk();
  const [lock] = await request(() => world.gateway.withLock("key", () => world.gateway.items.get("x"), { name: "n" }));
  expect(lock.attributes["stockgate.lock.name"]).toBe("n");
  for (const time of ["wait_ms", "hold_ms"]) expect(lock.attributes[`stockgate.${time}`]).toBeGreaterThan(0);
  expect(named("items.get")[0].parentSpanContext.spanId).toBe(idOf(lock));
});

test("a forwarded call is linked to its owner's round", async () => {
  const sku = await world.item(1_000_000);
  const gateways = await together(3, () => world.open());
  const rush = startRush(gateways, sku);
  await untilOwned(gateways, sku);
  const { named, roundOf } = startSdk();
  const forwarded = () => named("reserve").filter(({ attributes }) => attributes["stockgate.forwarded"]);
  await expect.poll(() => forwarded().length).toBeGreaterThan(20);
  await rush.stop();
  const rounds = forwarded().map(roundOf);
  expect(new Set(rounds.map(outcomeOf))).toEqual(new Set(["committed"]));
  expect(rounds.some(({ attributes }) => attributes["stockgate.forwarded_calls"] > 0)).toBe(true);
});

test("the calls of one batch stay in their own callers' traces, and one with no trace joins none", async () => {
  const sku = await world.item(5);
  const client = createClient({ url: (await serveGateway(world.gateway)).address });
  const { request, named, roundOf } = startSdk();
  const [traces] = await Promise.all([
    together(3, (user) => request(() => client.reserve(order(sku, user)))),
    client.items.get(sku),
  ]);
  expect(traces.map((spans) => spans.map((span) => outcomeOf(roundOf(span))))).toEqual(Array(3).fill(["committed"]));
  const [untraced] = named("items.get");
  expect(untraced.parentSpanContext).toBeUndefined();
  const requestIds = [...traces.flat(), untraced].map(({ attributes }) => attributes["stockgate.request_id"]);
  expect([...new Set(requestIds)]).toEqual([expect.any(String)]);
});

test("a route and a batch continue the trace in traceparent, and pass over one that is malformed", async () => {
  const { app } = await serveGateway(world.gateway);
  const { named } = startSdk();
  const [traceId, spanId] = ["ab".repeat(16), "cd".repeat(8)];
  const headers = { traceparent: `00-${traceId}-${spanId}-01`, "x-request-id": "r-1" };
  await app.inject({ url: "/v1/items", headers });
  const calls = [
    { call: "queues.list", args: [] },
    { call: "consumers.list", args: [], trace: { traceparent: "?" } },
  ];
  await app.inject({ method: "POST", url: "/v1/batch", headers, body: { calls } });
  const continued = { parentSpanContext: { traceId, spanId }, attributes: { "stockgate.request_id": "r-1" } };
  expect([...named("items.list"), ...named("queues.list")]).toMatchObject([continued, continued]);
  expect(named("consumers.list").map((span) => [outcomeOf(span), span.parentSpanContext])).toEqual([["ok", undefined]]);
});

test.each(["onStart", "onEnd"])("a processor that throws in %s changes no answer", async (hook) => {
  const sku = await world.item(5);
  const fail = () => {
    throw new Error("broken");
  };
  startSdk({ onStart() {}, onEnd() {}, [hook]: fail });
  await world.hold(sku, 1);
  await world.expectBooks(sku, { held: 1 });
});
