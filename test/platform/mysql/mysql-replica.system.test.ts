import { expect, test } from "vitest";
import { check } from "../../chaos/checker/check.js";
import { catchRound } from "../../chaos/faults/gateway.js";
import { until } from "../../chaos/helpers.js";
import { openStage } from "../../chaos/stage.js";
import { failoverDangers } from "../../support/failover-findings.js";
import { expectPromisesKept, yardForTest } from "../../support/yard.js";

const REPLICATION = [
  "--gtid-mode=ON",
  "--enforce-gtid-consistency=ON",
  "--plugin-load-add=semisync_source.so;semisync_replica.so",
  "--rpl-semi-sync-replica-enabled=ON",
  // Past this, MySQL would fall back to asynchronous replication.
  "--rpl-semi-sync-source-timeout=4294967295",
];

const statusOf = async (server, name) => (await server.sql("show global status like ?", [name]))[0].Value;

async function follow(replica, primary, { semiSynchronous }) {
  await replica.sql(`set global super_read_only = 1; change replication source to source_host = '127.0.0.1',
    source_port = ${primary.port}, source_user = 'root', source_auto_position = 1, get_source_public_key = 1; start replica`);
  await until(
    "the replica is connected",
    async () => (await statusOf(primary, "Rpl_semi_sync_source_clients")) === "1",
  );
  await primary.sql("set global rpl_semi_sync_source_enabled = ?", [Number(semiSynchronous)]);
}

/** As any failover tool does it: the replica applies all that it has received before it takes writes. */
async function promote(replica) {
  const [{ Retrieved_Gtid_Set: received }] = (await replica.sql("stop replica io_thread; show replica status"))[1];
  await replica.sql(
    "start replica sql_thread; do wait_for_executed_gtid_set(?); stop replica; reset replica all; set global read_only = 0",
    [received],
  );
}

/** Each gateway's proxy stands for the one address. */
async function openReplicatedSale(options) {
  const yard = await yardForTest();
  const [primary, replica, redis] = await Promise.all([yard.mysql(REPLICATION), yard.mysql(REPLICATION), yard.redis()]);
  await follow(replica, primary, options);
  const stage = await openStage(yard, { mysql: primary, redis, gateways: 2, perSecond: 40 });
  const proxies = stage.gateways.map(({ proxies }) => proxies.mysql);
  const moveAddress = (server) => {
    for (const proxy of proxies) proxy.pointAt(server.url);
    stage.mysql = server;
  };
  const sellAWhile = async () => {
    const from = Date.now();
    await stage.restock();
    await until("there are sales", () =>
      stage.gateways.every((each) => stage.salesOf(each, "wide", from).length >= 10),
    );
  };
  return { stage, primary, replica, proxies, moveAddress, sellAWhile };
}

test("a semi-synchronous replica takes over in mid-sale, by plan and after a crash, and no sale is lost", async () => {
  const sale = await openReplicatedSale({ semiSynchronous: true });
  const { stage, primary, replica, proxies, moveAddress, sellAWhile } = sale;
  await sellAWhile();

  // By plan: the old primary stays up, read-only, and keeps the connections that it has.
  await primary.sql("set global super_read_only = 1");
  await promote(replica);
  moveAddress(replica);
  await sellAWhile();
  for (const gateway of stage.gateways) {
    const { sold } = (await gateway.send("GET", "/v1/items/wide")).body;
    const [stale] = await primary.sql("select sum(sold) as sold from shop.sg_shards where item_id = 1");
    expect(sold).toBeGreaterThan(Number(stale.sold));
  }
  await primary.sql("set global rpl_semi_sync_source_enabled = 0");
  await follow(primary, replica, { semiSynchronous: true });
  await sellAWhile();

  // A crash of the new primary, whose machine closes no connection, while its replica is behind in applying.
  await primary.sql("stop replica sql_thread");
  await sellAWhile();
  expect(Number(await statusOf(replica, "Rpl_semi_sync_source_yes_tx"))).toBeGreaterThan(20);
  await catchRound(stage, "a sale commits", ({ mysql }) => mysql.holdReply(/commit;/, /insert into `sg_reservations`/));
  for (const proxy of proxies) proxy.blackHole();
  await replica.kill();
  // The address moves too early, to a server that is still read-only and behind.
  for (const proxy of proxies) proxy.pointAt(primary.url);
  await until("callers are turned away", () =>
    stage.since(Date.now() - 100).some(({ code }) => code === "unavailable"),
  );
  await promote(primary);
  moveAddress(primary);
  await sellAWhile();
  await expectPromisesKept(stage);
});

test("a primary that has lost its semi-synchronous replica acknowledges nothing, and so its crash loses nothing", async () => {
  const { stage, primary, replica, moveAddress, sellAWhile } = await openReplicatedSale({ semiSynchronous: true });
  await sellAWhile();
  await replica.sql("stop replica io_thread");
  const from = Date.now();
  await until("a buyer is told outcome_unknown", () =>
    stage.since(from).some(({ code }) => code === "outcome_unknown"),
  );
  expect(Number(await statusOf(primary, "Rpl_semi_sync_source_wait_sessions"))).toBeGreaterThan(0);
  await primary.kill();
  await promote(replica);
  moveAddress(replica);
  await sellAWhile();
  await expectPromisesKept(stage);
});

test("doctor fails an asynchronous replica and semi-sync that lapses, and its remedies mend both", async () => {
  const yard = await yardForTest();
  const [primary, replica] = await Promise.all([yard.mysql(REPLICATION), yard.mysql(REPLICATION)]);
  const dangers = () => failoverDangers(`mysql://root@127.0.0.1:${primary.port}/shop`);
  expect(await dangers()).toEqual([]);
  await follow(replica, primary, { semiSynchronous: false });
  expect(await dangers()).toEqual([expect.stringContaining("rpl_semi_sync_source_enabled = ON")]);
  await primary.sql(`set global rpl_semi_sync_source_wait_point = 'AFTER_COMMIT', global rpl_semi_sync_source_timeout = 10000,
    global rpl_semi_sync_source_wait_no_replica = 0; set global rpl_semi_sync_source_enabled = 1`);
  const remedies = await dangers();
  expect(remedies).toHaveLength(3);
  for (const remedy of remedies) await primary.sql(remedy);
  expect(await dangers()).toEqual([]);
});

test("an asynchronous replica loses acknowledged sales, and the checker says so", async () => {
  const { stage, primary, replica, moveAddress, sellAWhile } = await openReplicatedSale({ semiSynchronous: false });
  await sellAWhile();
  await replica.sql("stop replica io_thread");
  await sellAWhile();
  await primary.kill();
  await promote(replica);
  moveAddress(replica);
  await sellAWhile();
  const broken = check(stage.history, await stage.finish(), { timed: false });
  expect(broken["answered means committed"]).toContainEqual(expect.stringContaining("which is lost"));
  expect(broken["no oversell"]).toBeUndefined();
});
