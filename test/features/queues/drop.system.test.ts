import { expect, test } from "vitest";
import { createClient } from "../../../src/client/index.js";
import { migrate } from "../../../src/index.js";
import { firstComeFirstServed } from "../../chaos/checker/fairness.js";
import { readLedger } from "../../chaos/checker/ledger.js";
import { sleep } from "../../chaos/helpers.js";
import { startServe } from "../../support/processes.js";
import { order, tally, together } from "../../support/world.js";
import { yardForTest } from "../../support/yard.js";

const [FANS, UNITS] = [20_000, 1000];

test("a drop sells exactly out and in order, though a third walk away, a gateway is killed and Redis is flushed", async () => {
  const yard = await yardForTest();
  const [mysql, redis] = await Promise.all([yard.mysql(), yard.redis()]);
  const urls = { mysql: mysql.url, redis: redis.url };
  await migrate(urls);
  const [doomed, survivor] = await together(2, () => startServe(urls));
  const clients = [doomed, survivor].map(({ address }) => createClient({ url: address }));
  const [, admin] = clients;
  await admin.items.create({ sku: "drop", stock: UNITS, perUserLimit: 1 });
  await admin.queues.create({ name: "room", skus: ["drop"], grants: "turn", maxActive: 0, absentAfterMs: 6000 });
  for (let first = 0; first < FANS; first += 4000) {
    const joined = await together(4000, (at) => clients[at % 2].queues.join("room", { userId: first + at }));
    expect(tally(joined)).toEqual({ won: 4000 });
  }

  const answers = [];
  let soldOut = false;
  // Not through the client, whose retries would hide a `busy`.
  async function buy(user) {
    const request = order("drop", user, { waitMs: undefined, confirm: true });
    const reply = await (user % 2 ? survivor : doomed).reserve(request).catch(() => survivor.reserve(request));
    answers.push(reply);
    if (answers.length === UNITS / 2) await Promise.all([doomed.child.kill("SIGKILL"), redis.client.flushall()]);
    soldOut ||= answers.length === UNITS;
  }
  await admin.queues.update("room", { maxActive: 200 });
  await together(FANS, async (user) => {
    while (user % 3 > 0 && !soldOut) {
      const { state, pollAfterMs } = await admin.queues.entry("room", user);
      if (state === "granted") return buy(user);
      await sleep(pollAfterMs);
    }
  });

  expect(tally(answers)).toEqual({ won: UNITS });
  expect(await admin.items.get("drop")).toMatchObject({ sold: UNITS, available: 0 });
  expect([await admin.items.audit("drop"), await admin.queues.audit("room")]).toMatchObject([
    { ok: true },
    { ok: true },
  ]);
  const ledger = await readLedger(mysql.sql);
  expect([...firstComeFirstServed({ ledger })]).toEqual([]);
  expect(ledger.reservations.filter(({ userId }) => userId % 3 === 0)).toEqual([]);
});
