import { onTestFinished } from "vitest";
import { sleep } from "../../../src/engine/ports.js";
import { readSalt } from "../../../src/features/feed/salt.js";
import { toNewItem } from "../../../src/features/items/new-item.js";
import { mysqlStore } from "../../../src/gateway/mysql-store.js";
import { openPools } from "../../../src/gateway/open-pools.js";
import { systemClock, systemRandom } from "../../../src/gateway/system-ports.js";
import { CleanUp } from "../../../src/platform/clean-up.js";
import { MysqlPresence } from "../../../src/platform/mysql/presence.js";
import { toDriverOptions } from "../../../src/platform/mysql/target.js";
import { RedisLink } from "../../../src/platform/redis/link.js";
import { redisPorts } from "../../../src/platform/redis/ports.js";
import { silentLogger, useWorld } from "../../support/world.js";
import { presenceOf, storeOf } from "../mysql/store.js";
import { Process } from "../process.js";
import { redisPortsOf } from "../redis/ports.js";
import { createWorld } from "../world.js";

/** Each side gives a function that runs a test's body with its ports, and with a new item of 10 units in two shards. */
export const SIDES = {
  "the twins": () => (body) => {
    const world = createWorld(1);
    const process = new Process(world, "test");
    const waiting = () =>
      [...world.mysql.open].flatMap((tx) => [...tx.locks.held]).flatMap((slot) => slot.waiters).length;
    const itemId = world.mysql.addItem(toNewItem({ sku: "item", stock: 10, shards: 2 }));
    const { clock, random } = process;
    const rowWaiters = (count) => until(clock, () => waiting() >= count);
    const ports = { clock, random, store: storeOf(process), presence: presenceOf(process), ...redisPortsOf(process) };
    const cutRedis = () => {
      world.redis.downUntil = Infinity;
    };
    return world.scheduler.run(body({ ...ports, sku: "item", itemId, rowWaiters, cutRedis }), 100_000);
  },

  "the real servers": () => {
    const world = useWorld();
    return async (body) => {
      const cleanUp = new CleanUp();
      onTestFinished(() => cleanUp.run());
      const pools = openPools(toDriverOptions(world.urls.mysql), cleanUp);
      const [store, presence] = [
        mysqlStore(pools, { names: [] }, await pools.general.one(readSalt)),
        new MysqlPresence(pools.readiness),
      ];
      const link = new RedisLink(world.urls.redis, world.keys, silentLogger);
      cleanUp.add(() => link.close());
      await link.start();
      const sku = await world.item(10, { shards: 2 });
      const ports = { clock: systemClock, random: systemRandom, store, presence, ...redisPorts(link) };
      const { rowWaiters } = world;
      return body({ ...ports, sku, itemId: await world.idOf(sku), rowWaiters, cutRedis: () => link.close() });
    };
  },
};

/** `expect.poll`, on either side's clock. */
export async function until(clock, isSo) {
  const giveUpAt = clock.now() + 15_000;
  while (!(await isSo())) {
    if (clock.now() > giveUpAt) throw new Error(`It never came true: ${isSo}`);
    await sleep(clock, 5);
  }
}
