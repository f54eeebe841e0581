import { expect, test } from "vitest";
import { createGateway, migrate } from "../../../src/index.js";
import { freePort } from "../../support/own-servers.js";
import { cart, emptyDatabase, order, silentLogger } from "../../support/world.js";
import { useYard } from "../../support/yard.js";

// As some hosted services do, this one refuses a script whose keys span slots, and does not say that it is a Cluster.
const shared = useYard(async (yard) => {
  const cluster = ["cluster-enabled yes", `cluster-port ${await freePort()}`];
  const redis = await yard.redis([...cluster, "user shop on >secret ~* &* +@all -info"]);
  await redis.client.cluster("ADDSLOTSRANGE", 0, 16_383);
  return { redis };
});

test("carts go on using a Redis that has shards behind one address", async () => {
  const { client, port } = shared.redis;
  await expect.poll(() => client.cluster("INFO")).toContain("cluster_state:ok");
  const { mysql } = (await emptyDatabase()).urls;
  await migrate({ mysql });
  const redis = { host: "127.0.0.1", port, username: "shop", password: "secret", enableReadyCheck: false };
  const gateway = await createGateway({ mysql, redis, jobs: false, logger: silentLogger });
  try {
    for (const sku of ["left", "right"]) await gateway.items.create({ sku, stock: 10 });
    const buy = (user) => gateway.reserve(order("left", user, cart("left", "right")));
    expect(await buy(1)).toMatchObject({ ok: true });
    await expect.poll(() => gateway.stats().breaker).toEqual({ open: false, trips: 1 });
    expect(await buy(2)).toMatchObject({ ok: true });
    const counters = async () => Promise.all((await client.keys("*:counter")).map((key) => client.get(key)));
    await expect.poll(counters).toEqual(["8", "8"]);
    expect(gateway.stats().breaker).toEqual({ open: false, trips: 1 });
  } finally {
    await gateway.close();
  }
});
