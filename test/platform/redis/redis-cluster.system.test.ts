import { Cluster } from "ioredis";
import { expect, onTestFinished, test } from "vitest";
import { createGateway } from "../../../src/index.js";
import { withOwner } from "../../chaos/faults/owner.js";
import { untilRedisIsBackAtWork } from "../../chaos/faults/redis.js";
import { until } from "../../chaos/helpers.js";
import { openStage } from "../../chaos/stage.js";
import { makeCertificates } from "../../support/certificates.js";
import { freePort } from "../../support/own-servers.js";
import { cart, order, silentLogger, tally, together } from "../../support/world.js";
import { expectPromisesKept, useYard } from "../../support/yard.js";

/** Three masters with a replica each, behind TLS with client certificates and a password. */
async function startCluster(yard, certificates) {
  const login = { password: "p@ss", tls: certificates.pem };
  const lines = ["cluster-enabled yes", "cluster-node-timeout 1500", "tls-cluster yes", "repl-diskless-sync-delay 0"];
  const nodes = await together(6, async () => {
    const bus = await freePort();
    const own = [`cluster-port ${bus}`, "requirepass p@ss", "masterauth p@ss"];
    return { ...(await yard.redis([...lines, ...own, ...certificates.redisLines], { login })), bus };
  });
  for (const [index, { client }] of nodes.slice(0, 3).entries()) {
    await client.cluster("ADDSLOTSRANGE", index * 5462, Math.min(index * 5462 + 5461, 16_383));
  }
  // A node must not meet itself: its own greeting may arrive after REPLICATE, and make it a master again.
  for (const [index, { client }] of nodes.entries()) {
    for (const { port, bus } of nodes.slice(index + 1)) await client.cluster("MEET", "127.0.0.1", port, bus);
  }
  for (const [index, { client }] of nodes.slice(3).entries()) {
    const id = await nodes[index].client.cluster("MYID");
    await until("the replica knows its master", () => client.cluster("REPLICATE", id).catch(() => null));
    await until("it is in step", async () => /master_link_status:up/.test(await client.info("replication")));
  }
  for (const { client } of nodes) {
    await until("each node knows all", async () => (await client.cluster("SLOTS")).flat().length === 3 * 4);
    await until("the Cluster is up", async () => /cluster_state:ok/.test(await client.cluster("INFO")));
  }
  const cluster = nodes.map(({ port }) => ({ host: "127.0.0.1", port }));
  const client = new Cluster(cluster, { redisOptions: { ...login, commandTimeout: 1000 }, slotsRefreshInterval: 250 });
  yard.onClose(() => client.on("error", () => {}).disconnect());
  const url = `rediss+cluster://:p%40ss@${nodes.map(({ address }) => address).join()}`;
  return { nodes, client, url, options: { cluster, ...login } };
}

const shared = useYard(async (yard) => {
  const certificates = makeCertificates(yard.folder);
  const [mysql, redis] = await Promise.all([yard.mysql(), startCluster(yard, certificates)]);
  const env = { REDIS_URL: redis.url, ...certificates.envFor("REDIS") };
  return { mysql, redis, stage: await openStage(yard, { mysql, redis, env, gateways: 2, perSecond: 30 }) };
});

async function masterOf(key) {
  const slot = await shared.redis.client.cluster("KEYSLOT", key);
  const [, , [, port]] = (await shared.redis.client.cluster("SLOTS")).find(([from, to]) => from <= slot && slot <= to);
  return shared.redis.nodes.find((node) => node.port === port);
}

test("carts across all three masters sell exactly, through their gates and counters", async () => {
  const { stage } = shared;
  const skuOn = new Map();
  while (skuOn.size < 3) {
    const sku = await stage.createItem("spread", { stock: 40, shards: 4 });
    skuOn.set(await masterOf(await stage.keyOf(sku, "counter")), sku);
  }
  const skus = [...skuOn.values()];
  const buy = (index, more) => stage.call(stage.gateways[index % 2], stage.order("", { ...cart(...skus), ...more }));
  let soldPastGates = 0;
  for (const [{ client }, sku] of skuOn) {
    const gate = await stage.keyOf(sku, "gate:0");
    await client.set(gate, "somebody");
    // The first command to a node includes its handshake, which on a busy machine can trip the breaker.
    const isGated = async () => {
      const { code } = await buy(0, { userId: "4", waitMs: 0 });
      if (code === "ok") soldPastGates++;
      return code === "busy";
    };
    await until(`the gate of ${sku} is heeded`, isGated, 300);
    await client.del(gate);
  }
  const calls = await together(100, (index) => buy(index, { waitMs: 30_000 }));
  expect(tally(calls)).toEqual({ ok: 40 - soldPastGates, sold_out: 60 + soldPastGates });
  for (const [{ client }, sku] of skuOn) expect(await client.exists(await stage.keyOf(sku, "counter"))).toBe(1);
  await untilRedisIsBackAtWork(stage);
  expect(stage.gateways.flatMap(({ log }) => log).join("\n")).not.toMatch(/CROSSSLOT|"level":50/);
});

test("the library takes the nodes as options, and says what is wrong with them", async () => {
  const { mysql, redis } = shared;
  const open = (options) => createGateway({ mysql: mysql.url, redis: options, jobs: false, logger: silentLogger });
  const gateway = await open(redis.options);
  onTestFinished(() => gateway.close());
  const sku = await shared.stage.createItem("gated", { stock: 1 });
  await redis.client.set(await shared.stage.keyOf(sku, "gate:0"), "somebody", "PX", 60_000);
  expect(await gateway.reserve(order(sku, 1, { waitMs: 0 }))).toMatchObject({ code: "busy" });

  const { cluster, ...login } = redis.options;
  await expect(open({ ...redis.options, password: "wrong" })).rejects.toThrow("refused the login");
  await expect(open({ ...redis.options, tls: {} })).rejects.toThrow("failed the TLS handshake");
  await expect(open({ ...login, ...cluster[0] })).rejects.toThrow("is a node of a Cluster");
});

test("masters that freeze or die in mid-sale are replaced, and no promise is broken", async () => {
  const { stage, redis } = shared;
  // The first has the rebalancer's queue.
  const first = await masterOf(`sg:{${await stage.scope()}}:jobs`);
  const second = redis.nodes.slice(0, 3).find((node) => node !== first);
  for (const [master, fault] of [
    [first, "freeze"],
    [second, "kill"],
  ]) {
    const replica = redis.nodes[redis.nodes.indexOf(master) + 3];
    await master[fault]();
    await stage.stallSince(Date.now());
    await until("the replica is master", async () => (await replica.client.role())[0] === "master");
    await until("the test's own client has followed", async () => {
      const writes = redis.nodes.map((_, index) => redis.client.set(`key-${index}`, 1, "PX", 100));
      return (await Promise.allSettled(writes)).every(({ status }) => status === "fulfilled");
    });
    await untilRedisIsBackAtWork(stage);
    // One worker is enough for that, and would hide another that has stopped.
    const { client: ofJobs } = redis.nodes[redis.nodes.indexOf(first) + 3];
    const countWaiting = async () => (await ofJobs.client("LIST")).match(/flags=b .*cmd=bzpopmin/g)?.length;
    await until("each gateway's worker waits for a job", async () => (await countWaiting()) === stage.gateways.length);
    master.thaw();
  }
  // Messages between gateways have found the new master too.
  await withOwner(stage);
  await expectPromisesKept(stage);
  for (const gateway of stage.gateways) expect(await gateway.end("SIGTERM")).toBe(0);
});
