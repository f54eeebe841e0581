import { once } from "node:events";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { createServer } from "node:tls";
import { createConnection } from "mysql2/promise";
import { describe, expect, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { until } from "../chaos/helpers.js";
import { makeCertificates } from "../support/certificates.js";
import { freePort } from "../support/own-servers.js";
import { startProxy } from "../support/proxy.js";
import { silentLogger } from "../support/world.js";
import { useYard } from "../support/yard.js";

const shared = useYard(async (yard) => {
  const [mysql, redis] = await Promise.all([yard.mysql(), yard.redis()]);
  await migrate({ mysql: mysql.url });
  return { mysql, redis, pem: makeCertificates(yard.folder).pem };
});

async function open(redis, jobs = true) {
  const gateway = await createGateway({ mysql: shared.mysql.url, redis, jobs, logger: silentLogger });
  onTestFinished(() => gateway.close());
  return gateway;
}

describe("a MySQL account that may not log in is told why", () => {
  test.each([
    ["crowded", "with max_user_connections 1", "Raise its MAX_USER_CONNECTIONS"],
    ["frequent", "with max_connections_per_hour 1", "Raise its MAX_CONNECTIONS_PER_HOUR"],
    ["locked", "account lock", "has locked this account."],
    ["expired", "password expire", "password has expired"],
  ])("%s", async (user, clause, words) => {
    const { mysql } = shared;
    await mysql.sql(`create user ${user} identified by 'secret' ${clause}; grant all on shop.* to ${user}`);
    const url = mysql.url.replace("shop:", `${user}:`);
    const first = await createConnection(`${url}?allowPublicKeyRetrieval=true`).catch(() => null);
    onTestFinished(() => first?.destroy());
    await expect(createGateway({ mysql: url })).rejects.toThrow(words);
  });

  test("after failed logins", async () => {
    await shared.mysql.sql("create user forgetful identified by 'other' failed_login_attempts 1 password_lock_time 1");
    const mysql = shared.mysql.url.replace("shop:", "forgetful:");
    await expect(createGateway({ mysql })).rejects.toThrow("after failed logins");
  });
});

describe("each TLS connection to Redis names its server", () => {
  /** Ends TLS in front of a server, as a host's router does, and notes the name that each client asked for. */
  async function router({ port }) {
    const names = new Set();
    const server = createServer(shared.pem, (client) => {
      names.add(client.servername);
      pipeline(client, connect(port, "127.0.0.1"), client, () => {});
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { port: server.address().port, names: () => [...names].sort() };
  }

  /** Every name leads to loopback. */
  const tls = {
    rejectUnauthorized: false,
    lookup: (_name, { all }, done) => done(null, all ? [{ address: "127.0.0.1", family: 4 }] : "127.0.0.1", 4),
  };

  /** The worker's blocking read is on a connection that BullMQ opens by itself. */
  async function runJobsOn(server, redis) {
    await server.client.config("RESETSTAT");
    const gateway = await open(redis);
    await expect.poll(() => server.client.info("commandstats")).toContain("bzpopmin");
    await expect.poll(() => gateway.stats().breaker.open).toBe(false);
  }

  test.each([
    ["a name", (port, ca) => `rediss://localhost:${port}?sslrootcert=${encodeURIComponent(ca)}`, "localhost"],
    ["options", (port, ca) => ({ port, tls: { ca } }), "localhost"],
    ["a name of the user's choice", (port) => ({ port, tls: { ...tls, servername: "my.localhost" } }), "my.localhost"],
    ["but not an IP address", (port, ca) => ({ host: "127.0.0.1", port, tls: { ca } }), false],
  ])("one server: %s", async (_, target, name) => {
    const { port, names } = await router(shared.redis);
    await runJobsOn(shared.redis, target(port, shared.pem.ca));
    expect(names()).toEqual([name]);
  });

  test("a Cluster's nodes, given or discovered", async () => {
    const lines = ["cluster-enabled yes", `cluster-port ${await freePort()}`, "cluster-announce-ip 127.0.0.1"];
    const node = await shared.yard.redis(lines);
    await node.client.cluster("ADDSLOTSRANGE", 0, 16_383);
    await until("the Cluster is up", async () => /cluster_state:ok/.test(await node.client.cluster("INFO")));
    const [seed, found] = [await router(node), await router(node)];
    const natMap = { [node.address]: { host: "found.localhost", port: found.port } };
    await runJobsOn(node, { cluster: [{ host: "seed.localhost", port: seed.port }], natMap, tls });
    expect([seed.names(), found.names()]).toEqual([["seed.localhost"], ["found.localhost"]]);
  });

  test("each sentinel, and the master", async () => {
    const { redis, yard } = shared;
    const sentinel = await yard.redis([`sentinel monitor shop 127.0.0.1 ${redis.port} 1`], { sentinel: true });
    const [one, two, master] = [await router(sentinel), await router(sentinel), await router(redis)];
    const sentinels = [
      { host: "one.localhost", port: one.port },
      { host: "two.localhost", port: two.port },
    ];
    const natMap = { [redis.address]: { host: "master.localhost", port: master.port } };
    await runJobsOn(redis, { sentinels, name: "shop", natMap, tls });
    await expect
      .poll(() => [one, two, master].map(({ names }) => names()))
      .toEqual([["one.localhost"], ["two.localhost"], ["master.localhost"]]);
  });
});

describe("with nobody buying, the gateway learns within seconds that Redis", () => {
  const SOON = { timeout: 6000 };

  test.each([
    ["is killed", (redis) => redis.kill(), (redis) => redis.start()],
    ["is frozen", (redis) => redis.freeze(), (redis) => redis.thaw()],
    ["is cut off in silence", (_, proxy) => proxy.become("silent"), (_, proxy) => proxy.become("open")],
  ])("%s, and that it is back", async (_, fail, mend) => {
    const proxy = await startProxy(shared.redis.url);
    const gateway = await open(proxy.url, false);
    expect(gateway.stats().breaker.open).toBe(false);
    await fail(shared.redis, proxy);
    await expect.poll(() => gateway.metrics(), SOON).toContain("\nstockgate_redis_breaker_open 1\n");
    await mend(shared.redis, proxy);
    await expect.poll(() => gateway.stats().breaker, SOON).toEqual({ open: false, trips: 1 });
  });
});
