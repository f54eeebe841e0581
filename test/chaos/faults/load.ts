import { fork } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { join } from "node:path";
import { createGateway } from "../../../src/index.js";
import { eventually, insist, quantile, sleep, times, until } from "../helpers.js";
import { requestOf } from "../record.js";
import { stopGently } from "./gateway.js";

const MEMORY = { under: 300 };
const WARM_UP_MS = 1000;
const MAKE_HOLDS_MS = 25_000;

/** Sends a crowd from another process. `perSecond` counts the sales once it has built up. */
async function sendCrowd(stage, gateway, crowd) {
  const child = fork(join(import.meta.dirname, "../crowd.ts"), { execArgv: ["--import", "tsx"] });
  child.send({ port: gateway.port, name: `crowd-${stage.history.calls.length}`, ...crowd });
  const [{ calls, from, to }] = await eventually("the crowd is done", once(child, "message")).finally(() =>
    child.kill(),
  );
  for (const call of calls) stage.history.calls.push({ ...call, gateway: gateway.name, lines: crowd.lines });
  // `stage.since` counts on the order.
  stage.history.calls.sort((a, b) => a.endedAt - b.endedAt);
  const sales = calls.filter(({ code, endedAt }) => code === "ok" && endedAt >= from + WARM_UP_MS && endedAt < to);
  return { calls, perSecond: (sales.length * 1000) / (to - from - WARM_UP_MS) };
}

/** Leaves the sale to one gateway, so that no other can do its jobs for it, and gives its peak memory afterwards. */
const alone = (load) => async (stage) => {
  const { victim, others } = stage.pickVictim();
  await stage.stopBuyers();
  await Promise.all(others.map((other) => stopGently(stage, other)));
  await load(stage, victim);
  stage.measure("peak memory, MB", (await victim.lookInside()).peakMemoryMb, MEMORY);
  await Promise.all(others.map((other) => other.start()));
  await stopGently(stage, victim);
  await victim.start();
  stage.startBuyers();
};

/** Beside the crowd, four holds of its first item are paid each second, and four lapse, which the checker times. */
async function sendCrowdAmidPayments(stage, gateway, crowd) {
  const hold = (holdMs) => stage.call(gateway, stage.order(crowd.lines[0].sku, { confirm: false, holdMs }));
  const moments = times(crowd.ms / 250, (index) => 500 + index * 250);
  const toPay = await Promise.all(moments.map(() => hold(600_000)));
  await Promise.all(moments.map(hold));
  const payments = toPay.map(async ({ reservation }, index) => {
    await sleep(moments[index]);
    return stage.call(gateway, { op: "confirm", id: reservation.id });
  });
  const [result, ...paid] = await Promise.all([sendCrowd(stage, gateway, crowd), ...payments]);
  insist(
    paid.every(({ code }) => code === "ok"),
    "A payment was refused.",
  );
  stage.measure("slowest payment, ms", Math.max(...paid.map(tookMs)), { under: 2000 });
  return result;
}

const tookMs = (call) => call.endedAt - call.startedAt;

/** Large carts and a distant MySQL bring the peak down so far that this machine can offer ten times as much. */
async function overload(stage, gateway) {
  const skus = await Promise.all(times(40, () => stage.createItem("carted", { stock: 10_000_000 })));
  const lines = skus.map((sku) => ({ sku, quantity: 1 }));
  gateway.proxies.mysql.delay(20);
  const peak = await sendCrowdAmidPayments(stage, gateway, { lines, callers: 100, ms: 6000 });
  // Long, since its first seconds go on accepting a thousand connections.
  const flood = { lines, perSecond: peak.perSecond * 10, ms: 20_000 };
  const { calls, perSecond } = await sendCrowdAmidPayments(stage, gateway, flood);
  gateway.proxies.mysql.delay(0);
  stage.measure("peak, carts/s", peak.perSecond);
  stage.measure("offered, % of peak", (calls.length * 100_000) / flood.ms / peak.perSecond, { atLeast: 990 });
  stage.measure("sold, % of peak", (perSecond * 100) / peak.perSecond, { atLeast: 70 });
  const refusals = calls.filter(({ code }) => code === "busy");
  stage.measure("time to busy, median, ms", quantile(refusals.map(tookMs), 0.5), { under: 100 });
  // Node accepts one connection in each turn of its event loop, so a new one first waits in the kernel's queue.
  const onOpen = refusals.filter((call) => !call.newConnection).map(tookMs);
  stage.measure("busy on an open connection, p95, ms", quantile(onOpen, 0.95), { under: 500 });
  stage.measure("busy on an open connection, longest, ms", quantile(onOpen, 1), { under: 4000 });
  stage.measure("busy on any connection, longest, ms", quantile(refusals.map(tookMs), 1), { under: 8000 });
}

/** With orders for one unit the limit is the gateway's own processor, and here the connections are what overloads it. */
async function crowd(stage, gateway) {
  const lines = [{ sku: "wide", quantity: 1 }];
  const peak = await sendCrowdAmidPayments(stage, gateway, { lines, callers: 500, ms: 4000 });
  const { perSecond } = await sendCrowdAmidPayments(stage, gateway, { lines, callers: 5000, ms: 6000 });
  stage.measure("peak, sales/s", peak.perSecond);
  stage.measure("sold, % of peak", (perSecond * 100) / peak.perSecond, { atLeast: 70 });
}

async function slowClients(stage, gateway) {
  const head = (length, key) =>
    `POST /v1/reservations HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n` +
    `idempotency-key: ${key}\r\ncontent-length: ${length}\r\n\r\n`;
  const open = (...parts) => {
    const socket = connect(gateway.port, "127.0.0.1").on("error", () => {});
    for (const part of parts) socket.write(part);
    return socket.resume();
  };
  // As long as the slow clients last. The peak is taken before and after, since a machine's pace drifts.
  const buyers = { lines: [{ sku: "wide", quantity: 1 }], callers: 100, ms: 8000 };
  const before = await sendCrowd(stage, gateway, buyers);

  const [from, mostOfABody] = [Date.now(), Buffer.alloc(1_000_000, " ")];
  const slow = [
    ...times(1000, () => open()),
    ...times(1000, () => open(head(100, "slow").slice(0, 40))),
    ...times(1000, () => open(head(100, "slow"), "{")),
    ...times(500, () => open(head(1_000_001, "slow"), mostOfABody)),
  ];
  const vanished = times(500, () => stage.order("wide", { confirm: false, holdMs: 500 })).map(async (wish) => {
    const [startedAt, json] = [Date.now(), JSON.stringify(requestOf(wish)[1])];
    const socket = open();
    await new Promise((resolve) => socket.write(head(json.length, wish.key) + json, resolve));
    socket.resetAndDestroy();
    stage.history.calls.push({ ...wish, gateway: "nobody", startedAt, endedAt: Date.now(), code: "no_reply" });
  });
  stage.excuse("dead", { gateway: "nobody", from: 0 });
  await Promise.all(vanished);
  const { perSecond } = await sendCrowd(stage, gateway, buyers);
  await until("every slow client is cut off", () => slow.every((socket) => socket.destroyed), 100);
  stage.measure("slow clients cut off after, ms", Date.now() - from, { under: 15_000 });
  const after = await sendCrowd(stage, gateway, buyers);
  stage.measure("sold, % of peak", (perSecond * 200) / (before.perSecond + after.perSecond), { atLeast: 70 });
}

/** Made through the library, which is quicker than HTTP, and with deadlines as close together as `holdMs` allows. */
async function makeHolds(stage, sku, count, dueAt) {
  const library = await createGateway({ mysql: stage.mysql.url, redis: stage.redis.url, jobs: false });
  let [made, dueBy] = [0, dueAt];
  const buyer = async () => {
    while (made++ < count) {
      const startedAt = Date.now();
      const wish = stage.order(sku, { confirm: false, holdMs: Math.max(100, dueAt - startedAt), waitMs: 30_000 });
      const { op: _op, key, ...input } = wish;
      const { code = "ok", reservation } = await library.reserve({ ...input, idempotencyKey: key });
      if (reservation) dueBy = Math.max(dueBy, Date.parse(reservation.expiresAt));
      const outcome = { code, reservation: reservation && { id: reservation.id, status: reservation.status } };
      stage.history.calls.push({ ...wish, gateway: "library", startedAt, endedAt: Date.now(), ...outcome });
    }
  };
  await Promise.all(times(1000, buyer)).finally(() => library.close());
  return dueBy;
}

async function holdsLapse(stage) {
  const count = 100_000;
  const sku = await stage.createItem("lapsing", { stock: count });
  await stage.stopBuyers();
  // The flood is work for the processor, so the rest of the sale is kept small. Two gateways still race for it.
  const { victim: spare, others: among } = stage.pickVictim();
  await stopGently(stage, spare);
  const dueAt = Date.now() + MAKE_HOLDS_MS;
  const dueBy = await makeHolds(stage, sku, count, dueAt);
  insist(Date.now() < dueAt, "This machine is too slow to make the holds before they lapse.");
  stage.startBuyers(1 / 4);
  await sleep(dueAt - Date.now());
  // Other holds that lapse in the same instant are part of the flood. Those that lapse later are not excused.
  const allBack = stage.excuse("holds", { from: dueAt, dueBy });
  const statement = "select sum(held) as held from shop.sg_shards where item_id = ?";
  const id = await stage.idOf(sku);
  const latecomers = [];
  const isBack = async () => {
    latecomers.push(stage.call(stage.random.pick(among), stage.order(sku)));
    return Number((await stage.mysql.sql(statement, [id]))[0].held) === 0;
  };
  stage.measure("all back after, ms", await until("the holds are back", isBack, 250), { under: 15_000 });
  allBack();
  stage.measure("deadlines spread over, ms", dueBy - dueAt);
  stage.measure("longest stall, ms", await stage.stallSince(dueAt, { among }), { under: 2000 });
  const sales = (await Promise.all(latecomers)).filter(({ code }) => code !== "sold_out");
  insist(
    sales.every(({ code }) => code === "ok"),
    "A buyer of the units that had come back was refused.",
  );
  stage.measure("slowest sale of the same item, ms", Math.max(...sales.map(tookMs)), { under: 2000 });
  await Promise.all([stage.stopBuyers(), spare.start()]);
  stage.startBuyers();
}

export const LOAD_FAULTS = {
  overload: alone(overload),
  crowd: alone(crowd),
  "slow-clients": alone(slowClients),
  "holds-lapse-together": holdsLapse,
};
