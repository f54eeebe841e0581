import { eventually, insist, sleep, times, until } from "../helpers.js";
import { untilRedisIsBackAtWork } from "./redis.js";

const HOUR_MS = 3_600_000;
/** Only a round with a purchase in it looks up keys. */
const lockOf = (itemId) => new RegExp(`item_id in \\([^)]*\\b${itemId}\\b[^;]*for update.*held_key`, "s");
const WRITE = /insert into `sg_reservations`[^;]*narrow-\d/;
const COMMIT = /commit;/;

/** Each stops a round for "narrow" at one step, and resolves with the function that lets it go on. */
const STEPS = {
  "after-the-counter": ({ redis }, itemId) => redis.holdReply(new RegExp(`:${itemId}}:counter`)),
  "with-the-gate": ({ mysql }, itemId) => mysql.hold(lockOf(itemId)),
  "with-the-rows": ({ mysql }, itemId) => mysql.holdReply(lockOf(itemId)),
  "after-writing": ({ mysql }) => mysql.holdReply(WRITE),
  "before-commit": (proxies) => atCommit(proxies, "hold"),
  "after-commit": (proxies) => atCommit(proxies, "holdReply"),
};

/** Springs one of the proxy's traps on the COMMIT of a round that has sold "narrow". */
export const atCommit = ({ mysql }, trap) => mysql[trap](COMMIT, WRITE);

/** Sets a trap at every gateway, since an item's owner plays all its rounds. The first to be caught is the victim. */
export async function catchRound(stage, what, setTrap) {
  const traps = stage.gateways.map(async (victim) => ({ victim, sprung: await setTrap(victim.proxies) }));
  const caught = await eventually(what, Promise.race(traps));
  for (const { proxies } of stage.gateways) for (const proxy of Object.values(proxies)) proxy.disarm();
  for (const trap of traps) void trap.then((other) => other !== caught && other.sprung?.());
  return { ...caught, others: stage.gateways.filter((gateway) => gateway !== caught.victim) };
}

async function stopAt(stage, step) {
  const itemId = await stage.idOf("narrow");
  return catchRound(stage, `a round is ${step}`, (proxies) => STEPS[step](proxies, itemId));
}

const killed = (step) => async (stage) => {
  const { victim, others, sprung: letGo } = await stopAt(stage, step);
  const [from, alive] = [Date.now(), stage.excuse("dead", { gateway: victim.name })];
  await victim.end("SIGKILL");
  // What it had sent may or may not arrive.
  if (stage.random.chance(0.5)) letGo();
  victim.proxies.mysql.cutAll();
  stage.measure("others' longest stall, ms", await stage.stallSince(from, { among: others }), { under: 2000 });
  alive();
  await victim.start();
};

const frozen = (step) => async (stage) => {
  const { victim, others, sprung: letGo } = await stopAt(stage, step);
  const from = Date.now();
  const ends = [stage.excuse("frozen", { gateway: victim.name }), stage.excuse("holds")];
  victim.child.kill("SIGSTOP");
  // A COMMIT that is held back arrives only after the thaw, when the rows have long been somebody else's.
  if (step !== "before-commit") letGo();
  await sleep(100);
  const stallMs = await stage.stallSince(from, { among: others }).finally(() => victim.child.kill("SIGCONT"));
  for (const end of ends) end();
  if (step === "before-commit") letGo();
  stage.measure("others' longest stall, ms", stallMs, { under: 5000 });
  await stage.stallSince(from, { among: [victim] });
};

/** Callers who each ask again as soon as they are answered. Returns the function that stops them and gives their calls. */
export function startRush(stage, gateway, callers, sku = "wide") {
  const calls = [];
  let rushing = true;
  const all = times(callers, async () => {
    while (rushing && calls.at(-1)?.code !== "not_accepted") calls.push(await stage.call(gateway, stage.order(sku)));
  });
  return async () => {
    rushing = false;
    await Promise.all(all);
    return calls;
  };
}

/** SIGTERM, by which every request that the gateway has accepted must be answered. */
export async function stopGently(stage, gateway) {
  const signalledAt = Date.now();
  const code = await eventually(`${gateway.name} has exited`, gateway.end("SIGTERM"));
  insist(code === 0, `${gateway.name} exited with ${code}: ${gateway.log.at(-1)}`);
  // The kernel resets a new connection that is still in its queue. The checker sees to it that these moved no stock.
  for (const call of stage.since(signalledAt)) {
    if (call.gateway === gateway.name && call.code === "no_reply" && call.newConnection) call.code = "not_accepted";
  }
  return Date.now() - signalledAt;
}

async function terminated(stage) {
  const { victim } = stage.pickVictim();
  const from = Date.now();
  const stopRush = startRush(stage, victim, 200);
  await until("the rush is on", () => stage.salesOf(victim, "wide", from).length > 600);
  const signalledAt = Date.now();
  const exitMs = await stopGently(stage, victim);
  const calls = await stopRush();
  const underWay = calls.filter((call) => call.startedAt <= signalledAt && call.endedAt >= signalledAt);
  insist(underWay.length > 0, "No request was under way at the signal.");
  stage.measure("time to exit, ms", exitMs, { under: 5000 });
  await victim.start();
}

const clockOff = (offsetMs) => async (stage) => {
  const { victim, others } = stage.pickVictim();
  await stopGently(stage, victim);
  await victim.start({ CLOCK_OFFSET_MS: String(offsetMs) });
  insist(Math.abs((await victim.lookInside()).now - Date.now() - offsetMs) < 60_000, "The clock is not off.");

  const inMinutes = (minutes) => new Date(Date.now() + minutes * 60_000).toISOString();
  const windows = { ok: [-30, 30], not_open: [30, 90], closed: [-90, -30] };
  for (const [expected, [opens, closes]] of Object.entries(windows)) {
    const sku = await stage.createItem("timed", { stock: 9, opensAt: inMinutes(opens), closesAt: inMinutes(closes) });
    const { code } = await stage.call(victim, stage.order(sku));
    insist(code === expected, `A sale from ${opens} to ${closes} minutes from now was ${code}.`);
  }

  // Alone, it has to expire holds and run the rebalancer itself. The checker judges the deadlines.
  await Promise.all(others.map((other) => stopGently(stage, other)));
  const { reservation } = await stage.call(victim, stage.order("wide", { confirm: false, holdMs: 300 }));
  const statusOf = async () => (await victim.send("GET", `/v1/reservations/${reservation.id}`)).body.status;
  await until("its own hold has expired", async () => (await statusOf()) === "expired");
  await Promise.all(others.map((other) => other.start()));
  await stopGently(stage, victim);
  await victim.start();

  // The rebalancer's schedule is in Redis, by the clock of whoever wrote it last.
  const nextScan = async () =>
    stage.redis.client.zrange(`sg:{${await stage.scope()}}:jobs:rebalance:repeat`, 0, 0, "WITHSCORES");
  await until("the next scan is near", async () => Math.abs((await nextScan())[1] - Date.now()) < 60_000, 100);
};

const atSteps = (name, fault, steps) => Object.fromEntries(steps.map((step) => [`${name}-${step}`, fault(step)]));

export const GATEWAY_FAULTS = {
  ...atSteps("gateway-killed", killed, Object.keys(STEPS)),
  ...atSteps("gateway-frozen", frozen, ["with-the-rows", "after-writing", "before-commit"]),
  "sigterm-in-a-rush": terminated,
  "sigterm-without-redis": async (stage) => {
    const { victim } = stage.pickVictim();
    await stage.redis.kill();
    await stage.stallSince(Date.now());
    stage.measure("time to exit, ms", await stopGently(stage, victim), { under: 5000 });
    await stage.redis.start();
    await victim.start();
    await untilRedisIsBackAtWork(stage);
  },
  "clock-an-hour-ahead": clockOff(HOUR_MS),
  "clock-an-hour-behind": clockOff(-HOUR_MS),
};
