import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { createConnection } from "mysql2/promise";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { measure, userOf, won } from "./measure.mjs";

const ENTRIES = 100_000;
const POLLERS = 2000;
const POLL_TURNS = 15;
const POLLS_IN_A_TURN = 5 * POLLERS;
const SOUND = { ok: true, problems: [] };

let buyers = 0;
const order = (sku, userId = userOf(buyers++)) => ({
  userId,
  idempotencyKey: crypto.randomUUID(),
  lines: [{ sku, quantity: 1 }],
});
const fill = (queues, name, more) =>
  drive({ callers: 1024, visits: ENTRIES, untilMs: Infinity }, async (user) =>
    won(await queues.join(name, { userId: userOf(user), ...more })),
  );

async function msUntil(isSo) {
  const startedAt = performance.now();
  while (!(await isSo())) await sleep(10);
  return performance.now() - startedAt;
}

/** A full waiting room, beside another item that sells. */
export async function waitingRoom(gateway, load, urls) {
  const { items, queues } = gateway;
  await items.create({ sku: "hot", stock: 1e9, perUserLimit: 1 });
  await items.create({ sku: "drop", stock: 5000, perUserLimit: 1 });
  await queues.create({ name: "room", skus: ["drop"], grants: "turn" });
  const sell = () => measure(async () => won(await gateway.reserve(order("hot"))), load);
  await fill(queues, "room");
  const joins = await measure(async (user) => won(await queues.join("room", { userId: userOf(ENTRIES + user) })), load);
  const alone = await sell();

  const server = await createConnection(urls.mysql);
  const statements = async () => Number((await server.query("show global status like 'Questions'"))[0][0].Value);
  const before = await statements();
  // In short turns, since the machine's speed drifts.
  const pollMs = async (firstUser) => {
    const startedAt = performance.now();
    await drive({ callers: POLLERS, visits: POLLS_IN_A_TURN, untilMs: Infinity }, (index) =>
      queues.entry("room", userOf(firstUser + (index % POLLERS))),
    );
    return performance.now() - startedAt;
  };
  const ratios = [];
  while (ratios.length < POLL_TURNS) ratios.push((await pollMs(1000)) / (await pollMs(ENTRIES - POLLERS)));
  const pollsPerStatement = (2 * POLL_TURNS * POLLS_IN_A_TURN) / ((await statements()) - before);
  await server.end();
  const polling = measure((index) => queues.entry("room", userOf(index % ENTRIES)), { ...load, callers: POLLERS });
  const [beside] = await Promise.all([sell(), polling]);
  assert.deepEqual(await queues.audit("room"), SOUND);
  return {
    ...joins,
    againstSales: joins.perSecond / alone.perSecond,
    pollsPerStatement,
    backAgainstFront: ratios.sort((a, b) => a - b)[POLL_TURNS >> 1],
    salesBesidePollers: beside.perSecond / alone.perSecond,
  };
}

/** A full raffle is drawn while another item sells, and then its winners hand units back one by one. */
export async function raffle(gateway, load) {
  const { items, queues } = gateway;
  await items.create({ sku: "hot", stock: 1e9, perUserLimit: 1 });
  await items.create({ sku: "prize", stock: 1000, perUserLimit: 1 });
  await queues.create({ name: "raffle", skus: ["prize"], grants: "hold", drawAt: "2999-01-01T00:00:00Z" });
  await fill(queues, "raffle", { lines: [{ sku: "prize", quantity: 1 }] });
  const selling = measure(async () => won(await gateway.reserve(order("hot"))), load);
  await sleep(load.warmUpMs);
  const hasGranted = (count) => async () => (await queues.get("raffle")).counts.waiting === ENTRIES - count;
  await queues.update("raffle", { drawAt: new Date().toISOString() });
  const drawMs = await msUntil(hasGranted(1000));
  const figures = await selling;
  const grantsMs = [];
  for (const { id } of (await gateway.reservations.list({ sku: "prize", limit: 10 })).reservations) {
    won(await gateway.release(id));
    grantsMs.push(await msUntil(hasGranted(1001 + grantsMs.length)));
  }
  assert.deepEqual(await queues.audit("raffle"), SOUND);
  return { ...figures, drawMs, grantMs: Math.max(...grantsMs) };
}
