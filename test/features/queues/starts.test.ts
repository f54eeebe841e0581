import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { boxOfficeOf } from "../../support/box-office.js";
import { useWorld } from "../../support/world.js";

const world = useWorld();
const { reserve } = boxOfficeOf(world);
const [NOON, NIGHT] = ["2999-01-01T12:00:00.000Z", "2999-01-01T23:00:00.000Z"];

test("a public room follows a presale with no gap", async () => {
  const { queues } = await world.open({ jobs: true });
  const [sku, presale, room] = [await world.item(5), randomUUID(), randomUUID()];
  const lines = [{ sku, quantity: 1 }];
  await queues.create({ name: presale, skus: [sku], grants: "turn", endsAt: NOON });
  await queues.create({ name: room, skus: [sku], grants: "turn", startsAt: NOON, locale: "de", title: "Première" });
  const { entry } = await queues.join(room, { userId: "early" });
  await queues.join(presale, { userId: "member" });
  await expect.poll(() => queues.entry(presale, "member")).toMatchObject({ state: "granted" });

  expect(await reserve("member", lines)).toMatchObject({ ok: true });
  expect(await reserve("early", lines)).toMatchObject({ code: "not_your_turn", queue: presale });
  expect(await queues.entryByToken(entry.token)).toMatchObject({
    state: "waiting",
    reason: "not_open",
    startsAt: NOON,
    locale: "de",
    title: "Première",
  });

  expect(await queues.update(presale, { endsAt: new Date(Date.now() - 1000).toISOString() })).toMatchObject({
    ok: true,
  });
  expect(await reserve("bot", lines)).toMatchObject({ code: "not_your_turn", queue: room });
  await expect.poll(() => queues.entry(room, "early")).toMatchObject({ state: "granted" });
  expect(await reserve("early", lines)).toMatchObject({ ok: true });
  await expect(queues.update(room, { startsAt: NIGHT })).rejects.toThrow(/once the queue has started/);
});

test("a list keeps nothing before it starts, and queues of a kind cannot come to overlap", async () => {
  const { queues } = world.gateway;
  const [sku, first, second] = [await world.item(2), randomUUID(), randomUUID()];
  const list = { skus: [sku], grants: "hold" };
  await queues.create({ ...list, name: first, startsAt: NOON, endsAt: NIGHT });
  await queues.join(first, { userId: "ana", lines: [{ sku, quantity: 2 }] });
  expect(await reserve("bo", [{ sku, quantity: 1 }])).toMatchObject({ ok: true });

  const overlap = (queue) => ({ code: "item_in_queue", sku, queue });
  expect(await queues.create({ ...list, name: second })).toMatchObject(overlap(first));
  expect(await queues.create({ ...list, name: second, startsAt: NIGHT })).toMatchObject({ ok: true });
  expect(await queues.update(first, { endsAt: null })).toMatchObject(overlap(second));
  expect(await queues.update(second, { startsAt: NOON })).toMatchObject(overlap(first));
  await expect(queues.update(second, { endsAt: NOON })).rejects.toThrow(/later than startsAt/);
  await expect(queues.update(second, { locale: "not a tag" })).rejects.toThrow(/language tag/);
  await queues.update(second, { startsAt: "2999-01-02T00:00:00Z" });
  expect(await queues.update(first, { endsAt: "2020-01-01T00:00:00Z" })).toMatchObject({ queue: { ended: true } });
  expect(await queues.update(second, { startsAt: null })).toMatchObject({ queue: { startsAt: null } });
});

test("the start of the next room moves with a presale's end, unless that would leave an item unguarded or under two", async () => {
  const { queues } = world.gateway;
  const [fri, sat, sun] = [await world.item(1), await world.item(1), await world.item(1)];
  const create = async (skus, settings) =>
    (await queues.create({ name: randomUUID(), skus, grants: "turn", ...settings })).queue.name;
  const [DAWN, TEN, EVENING] = ["06", "10", "18"].map((hour) => `2999-01-01T${hour}:00:00.000Z`);
  const [presale, room] = [
    await create([fri], { endsAt: NOON }),
    await create([fri], { startsAt: NOON, endsAt: NIGHT }),
  ];
  await queues.update(presale, { endsAt: EVENING });
  expect(await queues.get(room)).toMatchObject({ startsAt: EVENING });
  expect((await world.events()).at(-1).data).toMatchObject({ queue: room, changes: { startsAt: EVENING } });
  await expect(queues.update(presale, { endsAt: NIGHT })).rejects.toThrow(`the end of "${room}"`);

  const [early, late] = [await create([sun], { endsAt: TEN }), await create([sat], { endsAt: NOON })];
  const wide = await create([sat, sun], { startsAt: NOON });
  expect(await queues.update(late, { endsAt: EVENING })).toMatchObject({ code: "item_in_queue", queue: wide });
  expect(await queues.update(late, { endsAt: DAWN })).toMatchObject({ code: "item_in_queue", queue: early });
  expect(await queues.update(late, { endsAt: TEN })).toMatchObject({ ok: true });
  expect(await queues.get(wide)).toMatchObject({ startsAt: TEN });
});

test.each([true, false])(
  "a presale that is ended before its start leaves that start to the next room (an earlier one: %s)",
  async (hasEarlier) => {
    const { queues } = world.gateway;
    const room = { skus: [await world.item(1)], grants: "turn" };
    const [presale, next] = [randomUUID(), randomUUID()];
    if (hasEarlier) await queues.create({ ...room, name: randomUUID(), endsAt: NOON });
    await queues.create({ ...room, name: presale, startsAt: NOON, endsAt: NIGHT });
    await queues.create({ ...room, name: next, startsAt: NIGHT });

    expect(await queues.update(presale, { endsAt: "2020-01-01T00:00:00Z" })).toMatchObject({ queue: { ended: true } });
    expect(await queues.get(next)).toMatchObject({ startsAt: NOON });
  },
);

test("whoever joins after the time of a draw is not told that they are in it, though no job has made it yet", async () => {
  const { queues } = world.gateway;
  const sku = await world.item(1);
  const drawAt = new Date(Date.now() + 600_000).toISOString();
  await queues.create({ name: sku, skus: [sku], grants: "turn", drawAt });
  await queues.join(sku, { userId: "early" });
  await world.sql("update sg_queues set draw_at = utc_timestamp(3) - interval 1 second where name = ?", [sku]);
  expect((await queues.join(sku, { userId: "late" })).entry.situation).toBe("others_ahead");
  expect((await queues.entry(sku, "early", { peek: true })).situation).toBe("draw");
});
