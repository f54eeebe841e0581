import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { startServe } from "../support/processes.js";
import { together, useWorld } from "../support/world.js";

const world = useWorld();

test("the library and the admin route name the waiter, the blocker and the old transaction, without literals", async () => {
  const { request } = await startServe(world.urls, {
    STOCKGATE_API_KEY: "shop".repeat(8),
    STOCKGATE_ADMIN_KEY: "boss".repeat(8),
  });
  const ask = (key) => request("GET", "/v1/lock-waits", undefined, { authorization: `Bearer ${key.repeat(8)}` });
  expect(await world.gateway.lockWaits()).toMatchObject({ waits: [], truncated: false, unreadable: null });

  await world.sql("create table cards (code varchar(20) primary key)");
  await world.sql("insert into cards values ('secret')");
  const lock = "select * from cards where code = 'secret' for update";
  const unlock = await world.holdOpen(lock);
  const waiting = world.sql(lock);
  const statement = "select * from cards where code = ? for update";
  const expected = {
    waits: [{ table: "cards", index: "PRIMARY", waiter: { statement }, blocker: { statement, idle: true } }],
    transactions: expect.arrayContaining([expect.objectContaining({ statement, idle: true, rowsLocked: 1 })]),
    unreadable: null,
  };
  await expect.poll(() => world.gateway.lockWaits()).toMatchObject(expected);
  const { body } = await ask("boss");
  expect(body).toMatchObject(expected);
  expect(JSON.stringify(body)).not.toContain("secret");
  expect((await ask("shop")).status).toBe(403);
  await unlock();
  await waiting;
});

test("callers who ask at once share one read", async () => {
  const { proxy, gateway } = await world.openBehindProxy("mysql");
  await together(50, () => gateway.lockWaits());
  expect(proxy.forget().filter((packet) => packet.includes("data_lock_waits"))).toHaveLength(1);
});

test("a missing grant is named", async () => {
  const url = Object.assign(new URL(world.urls.mysql), { username: randomUUID().slice(0, 18), password: "pw" });
  await world.sql("create user ? identified by 'pw'", [url.username]);
  onTestFinished(() => world.sql("drop user ?", [url.username]));
  await world.sql("grant all on ??.* to ?", [url.pathname.slice(1), url.username]);
  const gateway = await world.open({ mysql: url.href });
  const unreadable = expect.stringContaining("GRANT SELECT ON performance_schema.*");
  expect(await gateway.lockWaits()).toEqual({ waits: [], truncated: false, transactions: [], unreadable });
});
