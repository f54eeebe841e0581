import { expect, test } from "vitest";
import { createGateway } from "../../../src/index.js";
import { withOwner } from "../../chaos/faults/owner.js";
import { untilRedisIsBackAtWork } from "../../chaos/faults/redis.js";
import { until } from "../../chaos/helpers.js";
import { openStage } from "../../chaos/stage.js";
import { makeCertificates } from "../../support/certificates.js";
import { silentLogger, together } from "../../support/world.js";
import { expectPromisesKept, useYard } from "../../support/yard.js";

/** A master, two replicas and three sentinels, all behind TLS with client certificates and passwords. */
const shared = useYard(async (yard) => {
  const { pem: tls, redisLines, envFor } = makeCertificates(yard.folder);
  const common = [...redisLines, "requirepass secret", "masterauth secret", "repl-diskless-sync-delay 0"];
  const startNode = (...lines) => yard.redis([...common, ...lines], { login: { tls, password: "secret" } });
  const [mysql, master] = await Promise.all([yard.mysql(), startNode()]);
  const replicas = await together(2, () => startNode(`replicaof 127.0.0.1 ${master.port}`));
  await until(
    "the replicas are in step",
    async () => (await master.client.info()).match(/state=online/g)?.length === 2,
  );
  const watch = [
    `monitor shop 127.0.0.1 ${master.port} 2`,
    "auth-pass shop secret",
    "down-after-milliseconds shop 1500",
    "failover-timeout shop 3000",
  ];
  const sentinelLines = [...redisLines, "requirepass other", ...watch.map((line) => `sentinel ${line}`)];
  const sentinels = await together(3, () =>
    yard.redis(sentinelLines, { sentinel: true, login: { tls, password: "other" } }),
  );
  for (const { client } of sentinels) {
    await until("the sentinels know all", async () => /slaves=2,sentinels=3/.test(await client.info()));
  }
  const REDIS_URL = `rediss+sentinel://:secret@${sentinels.map(({ address }) => address).join()}/shop/2?sentinelPassword=other`;
  const nodes = [master, ...replicas];
  for (const { client } of nodes) await client.select(2);
  const env = { REDIS_URL, ...envFor("REDIS") };
  return {
    tls,
    nodes,
    sentinels,
    stage: await openStage(yard, { mysql, redis: master, env, gateways: 2, perSecond: 30 }),
  };
});

test("the library takes ioredis's Sentinel options, and says what is wrong with them", async () => {
  const { stage, tls } = shared;
  const sentinels = shared.sentinels.map(({ port }) => ({ host: "127.0.0.1", port }));
  const warnings = [];
  const open = (more) =>
    createGateway({
      mysql: stage.mysql.url,
      redis: { sentinels, name: "shop", password: "secret", sentinelPassword: "other", tls, ...more },
      jobs: false,
      logger: { ...silentLogger, warn: (_, line) => warnings.push(line) },
    });
  await (await open({})).close();
  expect(warnings).toEqual([]);
  await expect(open({ name: "other" })).rejects.toThrow("does not know the master");
  await expect(open({ password: "wrong" })).rejects.toThrow("refused the login");
  await expect(open({ sentinelPassword: "wrong" })).rejects.toThrow("refused the login");
});

test("a master that freezes in mid-sale is replaced, and so is one that dies, with no promise broken", async () => {
  const { stage, nodes, sentinels } = shared;
  await untilRedisIsBackAtWork(stage);
  for (const fault of ["freeze", "kill"]) {
    const old = stage.redis;
    await old[fault]();
    await stage.stallSince(Date.now());
    await until("all sentinels name another master", async () => {
      const asked = sentinels.map(({ client }) => client.call("SENTINEL", "get-master-addr-by-name", "shop"));
      const ports = new Set((await Promise.all(asked)).map(([, port]) => Number(port)));
      stage.redis = nodes.find(({ port }) => ports.has(port));
      return ports.size === 1 && stage.redis !== old;
    });
    await untilRedisIsBackAtWork(stage);
  }
  // Messages between gateways have found the new master too.
  await withOwner(stage);
  await expectPromisesKept(stage);
  for (const gateway of stage.gateways) expect(await gateway.end("SIGTERM")).toBe(0);
});
