import { createConnection } from "mysql2/promise";
import { totalDigest } from "../../support/digests.js";
import { insist, sleep, until } from "../helpers.js";
import { atCommit, catchRound, startRush } from "./gateway.js";

/** Each loses the reply to one COMMIT. The checker judges what its callers were told, and their retries. */
const lostCommit = (trap, afterwards?) => async (stage) => {
  const { sprung } = await catchRound(stage, "a round commits", (proxies) => atCommit(proxies, trap));
  const from = Date.now();
  await afterwards?.({ stage, sprung, from });
  await stage.stallSince(from);
};

async function killed(stage) {
  await catchRound(stage, "a round commits", (proxies) => atCommit(proxies, "holdReply"));
  const backUp = stage.excuse("holds");
  await stage.mysql.kill();
  await stage.mysql.start();
  const { to } = backUp();
  stage.measure("sales back after MySQL is, ms", await stage.stallSince(to), { under: 5000 });
}

async function asAnotherClient(stage, statements, work) {
  const connection = await createConnection(`${stage.mysql.url}?allowPublicKeyRetrieval=true`);
  try {
    await connection.query("begin");
    for (const statement of statements) await connection.query(statement);
    return await work();
  } finally {
    await connection.end();
  }
}

async function salesPerSecond(stage, gateway, ms) {
  const [from, stop] = [Date.now(), startRush(stage, gateway, 8)];
  await sleep(ms);
  return ((await stop()).filter(({ code }) => code === "ok").length * 1000) / (Date.now() - from);
}

async function itemLocked(stage) {
  const { victim } = stage.pickVictim();
  const before = await salesPerSecond(stage, victim, 1500);
  const lock = `select 1 from sg_shards where item_id = ${await stage.idOf("narrow")} for update`;
  const unlocked = stage.excuse("holds", { sku: "narrow" });
  const { from, to, during } = await asAnotherClient(stage, [lock], async () => {
    const from = Date.now();
    const during = await salesPerSecond(stage, victim, 5000);
    // Each of a gateway's three queues finds the lock by a wait of its own, with a cart's other rows in hand.
    stage.measure("other items' longest stall, ms", await stage.stallSince(from, { sku: "wide" }), { under: 2000 });
    return { from, to: Date.now(), during };
  });
  unlocked();
  await stage.stallSince(from);
  const after = await salesPerSecond(stage, victim, 1500);

  const dueAt = (call) => call.startedAt + (call.waitMs || 1000);
  const waiters = stage
    .since(from)
    .filter((call) => call.lines?.some(({ sku }) => sku === "narrow") && !call.reservation)
    .filter((call) => call.startedAt >= from && call.waitMs !== undefined && dueAt(call) < to);
  insist(
    waiters.every(({ code }) => code === "busy"),
    "A buyer of the locked item was not told busy.",
  );
  const lateMs = Math.max(...waiters.map((call) => call.endedAt - dueAt(call)));
  stage.measure("latest busy after waitMs, ms", lateMs, { under: 250 });
  stage.measure("other items' speed, %", (200 * during) / (before + after), { medianAtLeast: 80 });
}

/** A lock that no read of a round meets, and so only its write does. */
async function gapLocked(stage) {
  const { victim } = stage.pickVictim();
  const skus = [];
  for (const name of ["before-gap", "gapped", "after-gap"]) skus.push(await stage.createItem(name, { stock: 9 }));
  const [before, sku, after] = skus;
  // Totals lie by user and then by item, so b's two others keep the gap to this item.
  for (const each of [before, after]) await stage.call(victim, stage.order(each, { userId: "b" }));
  await stage.call(victim, stage.order(sku, { userId: "a" }));
  // In REPEATABLE READ, a row that is missing locks the gap where it would be.
  const lock = `select 1 from sg_keys where digest = ${totalDigest("'b'")} and item_id = ${await stage.idOf(sku)} for update`;
  await asAnotherClient(stage, [lock], async () => {
    const from = Date.now();
    const call = await stage.call(victim, stage.order(sku, { userId: "b", waitMs: 1000 }));
    insist(call.code === "busy", `A buyer whose write was blocked was ${call.code}.`);
    const stallMs = await stage.stallSince(from, { sku: "wide", among: [victim] });
    stage.measure("other items' longest stall, ms", stallMs, { under: 800 });
  });
}

export const MYSQL_FAULTS = {
  "commit-reply-cut": lostCommit("cutAfter"),
  "commit-cut": lostCommit("cutBefore"),

  "commit-arrives-late": lostCommit("strand", ({ sprung }) => sleep(300).then(sprung)),

  // Its other lanes sell meanwhile, so sales alone do not show that the fault is over.
  "commit-reply-black-holed": lostCommit("holdReply", ({ sprung }) =>
    until("the gateway gives the connection up", sprung.clientHasGone, 50),
  ),

  "commit-reply-cut-and-mysql-away": lostCommit("cutAfter", async ({ stage, from }) => {
    // From every gateway, since the round may have served others, who would find out for themselves.
    const become = (mode) => stage.gateways.map(({ proxies }) => proxies.mysql.become(mode));
    const backUp = stage.excuse("holds");
    become("refusing");
    const isUnknown = (call) => call.code === "outcome_unknown";
    await until("a caller is told outcome_unknown", () => stage.since(from).some(isUnknown), 100);
    become("open");
    backUp();
  }),

  "mysql-connections-black-holed": async (stage) => {
    const { victim } = stage.pickVictim();
    const [from, freed] = [Date.now(), stage.excuse("holds")];
    victim.proxies.mysql.blackHole();
    // It may sell through an owner meanwhile, so only a read of its own shows that it has replaced its connections.
    const canRead = async () => (await victim.send("GET", "/v1/items/narrow")).status === 200;
    stage.measure("reads back after, ms", await until("the gateway reads again", canRead), { under: 7000 });
    stage.measure("longest stall, ms", await stage.stallSince(from), { under: 7000 });
    freed();
  },

  "mysql-killed": killed,
  "item-locked": itemLocked,
  "gap-locked": gapLocked,
};
