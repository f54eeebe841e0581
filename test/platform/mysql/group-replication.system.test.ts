import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { expect, inject, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../../src/index.js";
import { until } from "../../chaos/helpers.js";
import { readFeed } from "../../support/books-from-events.js";
import { failoverDangers } from "../../support/failover-findings.js";
import { startProxy } from "../../support/proxy.js";
import { startGroup } from "../../support/replication-group.js";
import { order, silentLogger, times, together } from "../../support/world.js";
import { useYard } from "../../support/yard.js";

const BUYERS_AT_A_GATEWAY = 30;
const RESUME_WITHIN_MS = 5000;
const TRY_AGAIN = ["busy", "unavailable", "outcome_unknown"];

const own = useYard(async (yard) => {
  const [group, redis] = await Promise.all([startGroup(yard), yard.redis()]);
  await migrate({ mysql: group.url });
  return { group, redis };
});

/** Each buyer sends the same request again until it is answered, as a client must. Each gateway has a reader too. */
function startRush(gateways) {
  const [answered, soldAt] = [new Map(), gateways.map(() => 0)];
  const readAt = gateways.map(() => 0);
  let [endedAt, users] = [Number.POSITIVE_INFINITY, 0];
  let latest = { id: null, sold: 0 };
  /** By gateway, the sales that it must show while its router may still lead to a former primary. */
  const owed = new Map();
  async function read(at) {
    const { items, reservations } = gateways[at];
    for (; Date.now() < endedAt; await sleep(20)) {
      const [startedAt, { id, sold }] = [Date.now(), owed.get(at) ?? latest];
      if (!id) continue;
      try {
        const [item, reservation] = await Promise.all([items.get("hot"), reservations.get(id)]);
        expect(item.sold, `what gateway ${at} shows as sold`).toBeGreaterThanOrEqual(sold);
        expect(reservation, `the latest sale at gateway ${at}`).toMatchObject({ status: "confirmed" });
        readAt[at] = startedAt;
      } catch (error) {
        if (!TRY_AGAIN.includes(error.code)) throw error;
      }
    }
  }
  async function buy(at) {
    while (Date.now() < endedAt) {
      const request = order("hot", users++, { confirm: true, waitMs: 2000 });
      for (let result = null; !result?.ok; await sleep(50)) {
        const startedAt = Date.now();
        result = await gateways[at].reserve(request).catch((error) => error);
        if (result.ok) {
          soldAt[at] = Math.max(soldAt[at], startedAt);
          answered.set(result.reservation.id, request);
          latest = { id: result.reservation.id, sold: answered.size };
        } else if (!TRY_AGAIN.includes(result.code) || Date.now() > endedAt + RESUME_WITHIN_MS)
          throw new Error(`A buyer was told ${result.code}: ${result.message}`);
      }
    }
  }
  const buyers = Promise.all([
    together(gateways.length * BUYERS_AT_A_GATEWAY, (index) => buy(index % gateways.length)),
    together(gateways.length, read),
  ]);
  return {
    answered,
    /** Returns the function to call once the router of this gateway has followed the election. */
    awaitRouter(at) {
      owed.set(at, latest);
      return () => owed.delete(at);
    },
    /** Gives the milliseconds until each gateway has sold to a call, and answered a read, that began after now. */
    untilAllSell(from = Date.now()) {
      return Promise.race([
        buyers,
        until("every gateway sells", () => [...soldAt, ...readAt].every((at) => at > from)),
      ]);
    },
    end() {
      endedAt = Math.min(endedAt, Date.now());
      return buyers;
    },
  };
}

test("a list of hosts that has no primary, or a user who cannot see the group, is refused with the cause", async () => {
  const alone = inject("servers").mysql.replace(/@([^/]+)/, "@$1,$1");
  await expect(createGateway({ mysql: alone })).rejects.toThrow("is in no replication group");
  await own.group.members[0].sql("create user blind; grant select on shop.* to blind");
  const blind = own.group.url.replace("shop:secret", "blind");
  await expect(createGateway({ mysql: blind })).rejects.toThrow(
    "GRANT SELECT ON performance_schema.replication_group_members",
  );
});

test("doctor passes the manual's settings, and fails those that read stale rows", async () => {
  const [primary] = own.group.members;
  const dangers = () => failoverDangers(primary.url);
  expect(await dangers()).toEqual([]);
  await primary.sql(
    "set global group_replication_consistency = 'EVENTUAL', global group_replication_unreachable_majority_timeout = 0",
  );
  const remedies = await dangers();
  expect(remedies).toHaveLength(2);
  expect(await failoverDangers(own.group.url)).toEqual(remedies);
  for (const remedy of remedies) await primary.sql(remedy.replace("On every member: ", ""));
  expect(await dangers()).toEqual([]);

  await primary.sql("select group_replication_switch_to_multi_primary_mode()");
  expect(await dangers()).toEqual([expect.stringContaining("switch_to_single_primary_mode")]);
  await expect(createGateway({ mysql: own.group.url })).rejects.toThrow("several primaries");
  await primary.sql("select group_replication_switch_to_single_primary_mode(?)", [primary.id]);
});

test("a gateway that has not heard of a switchover reads nothing from the former primary", async () => {
  const [first, second] = own.group.members;
  const members = "select on performance_schema.replication_group_members";
  await first.sql(`create user deaf; grant all on shop.* to deaf; grant ${members} to deaf`);
  const mysql = own.group.url.replace("shop:secret", "deaf");
  const open = () => createGateway({ mysql, jobs: false, logger: silentLogger }).catch(() => null);
  let gateway = null;
  await until("most members know the user", async () => (gateway = await open()));
  onTestFinished(() => gateway.close());
  expect(await gateway.items.get("none")).toBeNull();
  await first.sql(`revoke ${members} from deaf`);
  await first.sql("select group_replication_set_as_primary(?)", [second.id]);
  onTestFinished(() => second.sql("select group_replication_set_as_primary(?)", [first.id]));
  await expect(gateway.items.get("none")).rejects.toMatchObject({ code: "unavailable" });
});

test("a rush goes on through a switchover, and through a primary that is frozen, cut off or killed", async () => {
  const { group, redis } = own;
  let [primary] = group.members;
  await primary.sql("create table shop.seen (id bigint primary key)");
  const router = await startProxy(primary.url);
  const open = (mysql) => createGateway({ mysql, redis: redis.url, logger: silentLogger });
  const gateways = await Promise.all([group.url, group.url, router.url].map(open));
  onTestFinished(() => Promise.all(gateways.map((gateway) => gateway.close())));
  await gateways[0].items.create({ sku: "hot", stock: 1e6, perUserLimit: 1 });
  for (const { events } of gateways) {
    events.consume("copier", (tx, batch) =>
      tx.execute(sql.raw(`insert into seen values ${batch.map(({ id }) => `(${id})`)}`)),
    );
  }
  const rush = startRush(gateways);
  onTestFinished(rush.end);

  async function failOver(strike, mend?) {
    await rush.untilAllSell();
    const [former, routerHasFollowed] = [primary, rush.awaitRouter(2)];
    const [, elected] = await Promise.all([strike(former), group.electionAfter(former)]);
    primary = elected;
    router.pointAt(primary.url);
    router.cutAll();
    routerHasFollowed();
    expect(await rush.untilAllSell()).toBeLessThan(RESUME_WITHIN_MS);
    if (!mend) return;
    mend(former);
    await group.rejoin(former);
  }
  await failOver((former) => former.sql("select group_replication_set_as_primary(?)", [group.members[1].id]));
  await failOver(
    (former) => former.freeze(),
    (former) => former.thaw(),
  );
  await failOver(
    (former) => group.cutOff.add(former.user),
    () => group.cutOff.clear(),
  );
  await failOver((former) => former.kill());
  await rush.end();

  const sales = await primary.sql("select bin_to_uuid(id) as id from shop.sg_reservations");
  expect(sales.map(({ id }) => id).sort()).toEqual([...rush.answered.keys()].sort());
  expect(await gateways[0].items.get("hot")).toMatchObject({ sold: sales.length });
  expect(await gateways[0].items.audit("hot")).toEqual({ ok: true, problems: [] });
  const { events } = await readFeed(gateways[1]);
  expect(events.flatMap(({ reservationId }) => reservationId ?? []).sort()).toEqual([...rush.answered.keys()].sort());
  const seen = async () => (await primary.sql("select id from shop.seen order by id")).map(({ id }) => id);
  await expect.poll(seen, { interval: 250 }).toEqual(times(events.length, (at) => at + 1));
}, 300_000);
