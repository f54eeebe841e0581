import { expect, test } from "vitest";
import { together, useWorld } from "../../support/world.js";

const world = useWorld();

test("queues are summed by kind, without names, and a draw or a turn that nobody sees to is overdue", async () => {
  const { queues, metrics } = world.gateway;
  const read = async (series) => Number((await metrics()).split(`\nstockgate_${series} `)[1].split("\n")[0]);
  const overdue = (grants) => read(`oldest_overdue_grant_seconds{grants="${grants}"}`);
  expect([await read('open_queues{grants="hold"}'), await overdue("hold")]).toEqual([0, 0]);

  const joiner = await world.open();
  for (const name of ["secret-1", "secret-2"]) {
    await queues.create({ name, skus: [await world.item(1)], grants: "turn", absentAfterMs: 600_000 });
    await together(3, (user) => joiner.queues.join(name, { userId: `secret-${user}` }));
  }
  await queues.create({
    name: "secret-3",
    skus: [await world.item(1)],
    grants: "hold",
    drawAt: "2999-01-01T00:00:00Z",
  });
  await expect.poll(() => read('entries{grants="turn",state="granted"}')).toBe(2);
  await joiner.close();
  expect([await read('entries{grants="turn",state="waiting"}'), await read('open_queues{grants="turn"}')]).toEqual([
    4, 2,
  ]);
  expect([await overdue("turn"), await overdue("hold")]).toEqual([0, 0]);

  await world.sql("update sg_entries set due_at = utc_timestamp(3) - interval 1000 second where state = 'granted'");
  await world.sql("update sg_queues set draw_at = utc_timestamp(3) - interval 2000 second where grants = 'hold'");
  expect([await overdue("turn"), await overdue("hold")]).toEqual([expect.closeTo(1000, -2), expect.closeTo(2000, -2)]);
  expect(await metrics()).not.toContain("secret");
});
