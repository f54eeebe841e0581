import { insist, sleep, times, until } from "../helpers.js";

const FANS = 40;

async function sendToAny(stage, method, path, body?) {
  let reply = null;
  await until(`${method} ${path} is answered`, async () => {
    const gateway = stage.random.pick(stage.gateways.filter(({ open }) => open));
    reply = await gateway.send(method, path, body).catch(() => null);
    return reply && reply.status < 500;
  });
  return reply.body;
}

/** Fans go through a queue while the public tries for the same item, and `fault` strikes. The checker judges the order. */
const duringQueue = (grants, fault) => async (stage) => {
  const sku = await stage.createItem("queued", { stock: 12, shards: 2 });
  const path = `/v1/queues/${sku}/entries`;
  const lines = [{ sku, quantity: 1 }];
  await sendToAny(stage, "POST", "/v1/queues", { name: sku, skus: [sku], grants, grantMs: 400, maxActive: 3 });
  const anyGateway = () => stage.random.pick(stage.gateways.filter(({ open }) => open));
  const fans = times(FANS, async (index) => {
    const userId = `fan-${index}`;
    let entry = await sendToAny(stage, "POST", path, { userId, ...(grants === "hold" && { lines }) });
    while (["others_ahead", "next"].includes(entry.situation)) {
      await sleep(150);
      await stage.call(anyGateway(), stage.order(sku, { confirm: false, holdMs: 200 }));
      entry = await sendToAny(stage, "GET", `${path}/${userId}`);
    }
    // Some let their grant lapse.
    if (entry.state !== "granted" || index % 3 === 0) return;
    await stage.call(
      anyGateway(),
      entry.reservationId ? { op: "confirm", id: entry.reservationId } : stage.order(sku, { userId }),
    );
  });
  await Promise.all([...fans, sleep(400).then(() => fault(stage))]);
  await sendToAny(stage, "PATCH", `/v1/queues/${sku}`, { endsAt: new Date().toISOString() });
  const audit = await sendToAny(stage, "GET", `/v1/queues/${sku}/audit`);
  insist(audit.ok, `The queue's audit found: ${JSON.stringify(audit)}`);
};

async function killAndFlush(stage) {
  const { victim } = stage.pickVictim();
  const alive = stage.excuse("dead", { gateway: victim.name });
  await Promise.all([victim.end("SIGKILL"), stage.redis.client.flushall()]);
  await sleep(100);
  alive();
  await victim.start();
}

export const QUEUE_FAULTS = {
  "queue-of-turns-loses-a-gateway-and-redis": duringQueue("turn", killAndFlush),
  "queue-of-holds-loses-a-gateway-and-redis": duringQueue("hold", killAndFlush),
};
