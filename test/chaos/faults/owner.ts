import { sleep, until } from "../helpers.js";
import { startRush, stopGently } from "./gateway.js";

const statsOf = async (gateway) => (await gateway.send("GET", "/v1/stats")).body;

/** Starts a rush on "wide" at every gateway, and gives `work` the one that has come to serve the others. */
export async function withOwner(stage, work = async (_owner, _others) => {}) {
  const before = await Promise.all(stage.gateways.map(statsOf));
  const rushes = stage.gateways.map((gateway) => startRush(stage, gateway, 8));
  try {
    let owner = null;
    const isServing = async () => {
      const all = await Promise.all(stage.gateways.map(statsOf));
      const at = all.findIndex(({ ownedSkus }) => ownedSkus.includes("wide"));
      owner = stage.gateways[at];
      return (
        owner && all.every((stats, index) => index === at || stats.forwardedCalls > before[index].forwardedCalls + 50)
      );
    };
    await until("one gateway serves the others", isServing, 100);
    const others = stage.gateways.filter((gateway) => gateway !== owner);
    return await work(owner, others);
  } finally {
    await Promise.all(rushes.map((stop) => stop()));
  }
}

const stallOf = (stage, from, among) => stage.stallSince(from, { among, sku: "wide" });

const killed = (stage) =>
  withOwner(stage, async (owner, others) => {
    const [from, alive] = [Date.now(), stage.excuse("dead", { gateway: owner.name })];
    await owner.end("SIGKILL");
    stage.measure("others' longest stall, ms", await stallOf(stage, from, others), { under: 2000 });
    alive();
    await owner.start();
  });

const frozen = (stage) =>
  withOwner(stage, async (owner, others) => {
    const from = Date.now();
    const ends = [stage.excuse("frozen", { gateway: owner.name }), stage.excuse("holds")];
    owner.child.kill("SIGSTOP");
    await sleep(100);
    const stallMs = await stallOf(stage, from, others).finally(() => owner.child.kill("SIGCONT"));
    for (const end of ends) end();
    stage.measure("others' longest stall, ms", stallMs, { under: 5000 });
    await stallOf(stage, from, [owner]);
  });

const closed = (stage) =>
  withOwner(stage, async (owner, others) => {
    const from = Date.now();
    await stopGently(stage, owner);
    stage.measure("others' longest stall, ms", await stallOf(stage, from, others), { under: 200 });
    await owner.start();
  });

const cutOffFromRedis = (stage) =>
  withOwner(stage, async (owner, others) => {
    const from = Date.now();
    owner.proxies.redis.become("silent");
    const stallMs = await stallOf(stage, from, others).finally(() => owner.proxies.redis.become("open"));
    stage.measure("others' longest stall, ms", stallMs, { under: 2000 });
  });

export const OWNER_FAULTS = {
  "owner-killed": killed,
  "owner-frozen": frozen,
  "owner-closed": closed,
  "owner-cut-off-from-redis": cutOffFromRedis,
};
