import { GATEWAY_CONNECTIONS } from "../../src/tools/doctor/check-settings.js";
import { sleep } from "./helpers.js";
import { runFaults } from "./run-faults.js";

/** Those that leave the gateways running and Redis's keys in place, since a restart or a flush would hide a leak. */
const FAULTS = [
  "redis-frozen",
  "redis-out-of-memory",
  "redis-slower",
  "redis-black-holed",
  "counter-too-high",
  "counter-too-low",
  "gateway-frozen-after-writing",
  "commit-cut",
  "commit-reply-cut",
  "commit-arrives-late",
  "commit-reply-black-holed",
  "commit-reply-cut-and-mysql-away",
  "mysql-connections-black-holed",
  "mysql-killed",
  "gap-locked",
];

/**
 * What a count may grow by. Timers and keys differ by one or two between quiet moments, where a leak grows with each
 * fault, and ten minutes have each kind about a dozen times.
 */
const SLACK = { heap: 10, timers: 2, keys: 2 };
/** Longer than a connection can wait for a reply, and than a gate's lease. */
const SETTLE_MS = 13_000;

/** Jobs come and go even in a quiet gateway, so each count is the least of several. */
async function countWhenQuiet(stage) {
  await stage.stopBuyers();
  for (const gateway of stage.gateways) gateway.hangUp();
  await sleep(SETTLE_MS);
  const least = {};
  for (let sample = 0; sample < 10; sample++) {
    for (const [name, count] of Object.entries(await countOnce(stage)))
      least[name] = Math.min(least[name] ?? count, count);
    await sleep(130);
  }
  const lasting = (await stage.redis.client.keys("*")).filter((key) => !key.endsWith(":counter"));
  console.log(
    `Redis has, beside counters: ${lasting
      .map((key) => key.split("}:")[1])
      .sort()
      .slice(0, 30)
      .join(" ")}`,
  );
  return least;
}

async function countOnce({ gateways, redis }) {
  const counts = {};
  for (const gateway of gateways) {
    const { peerPorts, timers, heapMb } = await gateway.lookInside();
    const toward = (proxy) => peerPorts.filter((port) => port === Number(new URL(proxy.url).port)).length;
    const [toMysql, toRedis] = [toward(gateway.proxies.mysql), toward(gateway.proxies.redis)];
    const own = {
      "MySQL connections": toMysql,
      "Redis connections": toRedis,
      "other sockets": peerPorts.length - toMysql - toRedis,
      timers,
      "heap, MB": Math.round(heapMb),
    };
    for (const [name, count] of Object.entries(own)) counts[`${gateway.name}: ${name}`] = count;
  }
  const keys = await redis.client.keys("*");
  const lives = await Promise.all(keys.map((key) => redis.client.pttl(key)));
  const lapsesAsCounter = (key, index) => key.endsWith(":counter") && lives[index] !== -1 && lives[index] <= 600_000;
  counts["Redis keys, but for counters that will lapse"] = keys.filter(
    (key, index) => !lapsesAsCounter(key, index),
  ).length;
  return counts;
}

/** Counts what the gateways hold before and after a sale full of faults. Returns what has leaked. */
export async function soak(stage, seconds) {
  // Once through first, so that whatever is made on first use is in both counts.
  await runFaults(stage, FAULTS);
  const before = await countWhenQuiet(stage);
  stage.startBuyers();
  let injected = 0;
  for (const endAt = Date.now() + seconds * 1000; Date.now() < endAt; injected++) {
    await runFaults(stage, [stage.random.pick(FAULTS)]);
  }
  const after = await countWhenQuiet(stage);
  console.log(`${injected} faults in ${seconds} s`);
  console.table(
    Object.fromEntries(Object.keys(after).map((name) => [name, { before: before[name], after: after[name] }])),
  );
  const slackOf = (name) => Object.entries(SLACK).find(([kind]) => name.includes(kind))?.[1] ?? 0;
  // Pools open their connections as they need them, so for those the test is the limit that the manual gives.
  const limitOf = (name) => (name.includes("MySQL") ? GATEWAY_CONNECTIONS : before[name] + slackOf(name));
  return Object.keys(after).filter((name) => after[name] > limitOf(name));
}
