// A shop under OpenTelemetry. It prints the statements in each trace, and the trace that each callback ran in.
const { trace } = require("@opentelemetry/api");
const { MySQL2Instrumentation } = require("@opentelemetry/instrumentation-mysql2");
const { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } = require("@opentelemetry/sdk-trace-node");

const exporter = new InMemorySpanExporter();
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();
new MySQL2Instrumentation({ maskStatement: false }).setTracerProvider(provider);

const { setTimeout: sleep } = require("node:timers/promises");
const { createPool } = require("mysql2/promise");
const { sql } = require("drizzle-orm");
const { drizzle } = require("drizzle-orm/mysql2");
const { createGateway } = require("stockgate");

const nameOfTrace = new Map();
const nameOf = (span) => nameOfTrace.get(span?.spanContext().traceId) ?? "nobody";
const callbacks = {};
const note = (callback) => {
  callbacks[callback] = nameOf(trace.getActiveSpan());
};
const request = (name, work) =>
  trace.getTracer("shop").startActiveSpan(name, { root: true }, (span) => {
    nameOfTrace.set(span.spanContext().traceId, name);
    return work();
  });
const order = (userId, sku) => ({ userId, idempotencyKey: userId, lines: [{ sku, quantity: 1 }], waitMs: 30_000 });
const textOf = (span) => span.attributes["db.query.text"];

async function main() {
  const { MYSQL_URL: mysql, REDIS_URL: redis, HOT, COLD } = process.env;
  const writers = { save: () => note("writer") };
  const gateway = await request("start", () => createGateway({ mysql, redis, writers }));
  await request("consume", async () => gateway.events.consume("mail", () => note("consumer")));
  const checkOut = async (buyer) => {
    await gateway.items.get(HOT);
    const { reservation } = await gateway.reserve(order(buyer, HOT), { write: "save" });
    await gateway.reservations.get(reservation.id);
    await gateway.confirm(reservation.id, { paymentId: `paid-${buyer}` });
    await gateway.reservations.list({ from: "2020-01-01T00:00:00Z" });
    note(buyer);
  };
  await Promise.all([1, 2, 3, 4, 5].map((n) => request(`buyer-${n}`, () => checkOut(`buyer-${n}`))));

  const lockAs = (name) => request(name, () => gateway.withLock("key", (tx) => tx.execute(sql.raw(`do '${name}'`))));
  await Promise.all(["lock-1", "lock-2"].map(lockAs));
  const pool = createPool(mysql);
  await drizzle(pool).transaction((tx) =>
    Promise.all(["tx-1", "tx-2"].map((name) => request(name, () => gateway.reserve(order(name, COLD), { tx })))),
  );

  // The timer of the locks' connection fires once that has been idle for a while.
  const hasRested = () => exporter.getFinishedSpans().some((span) => textOf(span) === "set wait_timeout = 28800");
  while (!hasRested() || !callbacks.consumer) await sleep(20);
  await Promise.all([gateway.close(), pool.end()]);
  const statements = {};
  for (const span of exporter.getFinishedSpans().filter(({ name }) => !name.startsWith("stockgate."))) {
    statements[nameOf(span)] = `${statements[nameOf(span)] ?? ""}${textOf(span)}\n`;
  }
  console.log(JSON.stringify({ statements, callbacks }));
}

void main();
