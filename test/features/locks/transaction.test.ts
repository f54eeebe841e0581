import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { eq, is, sql, TransactionRollbackError } from "drizzle-orm";
import { bigint, date, datetime, decimal, int, json, mysqlTable, timestamp } from "drizzle-orm/mysql-core";
import { drizzle, MySql2Transaction } from "drizzle-orm/mysql2";
import { describe, expect, onTestFinished, test } from "vitest";
import { signal } from "../../support/proxy.js";
import { order, together } from "../../support/world.js";
import { bump, counters, failureOf, holdKey, meeting, useLockWorld } from "./support.js";

const world = useLockWorld();
const run = (work, options?) => world.gateway.withLock("key", work, options);
const block = (ms) => () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const firstRow = async (tx, statement) => (await tx.execute(sql.raw(statement)))[0][0];

describe("tx", () => {
  test("maps columns as Drizzle's own does, with the user's casing and schema", async () => {
    const samples = mysqlTable("samples", {
      id: int().primaryKey(),
      exactPrice: decimal({ precision: 30, scale: 2 }),
      big: bigint({ mode: "bigint" }),
      madeAt: datetime({ fsp: 3 }),
      seenAt: timestamp(),
      day: date({ mode: "string" }),
      extra: json(),
    });
    await world.sql(`create table samples (id int primary key, exact_price decimal(30, 2), big bigint,
      made_at datetime(3), seen_at timestamp null, day date, extra json)`);
    const row = {
      id: 1,
      exactPrice: "12345678901234567890.10",
      big: 2n ** 62n + 1n,
      madeAt: new Date("2030-01-02T03:04:05.678Z"),
      seenAt: new Date("2030-01-02T03:04:05Z"),
      day: "2030-01-02",
      extra: { list: [1, "é😀?"] },
    };
    const gateway = await world.open({ locks: { casing: "snake_case", schema: { samples } } });
    const own = drizzle({ connection: world.urls.mysql, casing: "snake_case" });
    onTestFinished(() => own.$client.promise().end());
    const settings = "select @@sql_mode, @@time_zone, sum(1.50), cast('2030-01-02' as date)";

    await gateway.withLock("key", async (tx) => {
      expect(is(tx, MySql2Transaction)).toBe(true);
      await tx.insert(samples).values([row, { id: 2 }]);
      expect(await tx.query.samples.findFirst()).toEqual(row);
      const streamed = [];
      for await (const each of tx.select().from(samples).iterator()) streamed.push(each);
      expect(streamed).toMatchObject([row, { id: 2, big: null }]);
      expect(await firstRow(tx, settings)).toEqual(await firstRow(own, settings));
    });
    const expected = await own.select().from(samples);
    expect(expected[0]).toEqual(row);
    expect(await gateway.lockRows(samples, [1, 2], (_tx, rows) => rows)).toEqual(expected);
  });

  test("nests as savepoints, rolls back on request, and survives a failed statement", async () => {
    await run(async (tx) => {
      await bump(tx);
      await failureOf(tx.transaction((inner) => bump(inner, 2).then(() => inner.rollback())));
      await tx.transaction((inner) => bump(inner, 3));
      const duplicate = await failureOf(tx.insert(counters).values({ id: 1, value: 0 }));
      expect(duplicate.cause).toMatchObject({ code: "ER_DUP_ENTRY", errno: 1062 });
    });
    await expect(run((tx) => bump(tx).then(() => tx.rollback()))).rejects.toThrow(TransactionRollbackError);
    expect(await together(3, (index) => world.valueOf(index + 1))).toEqual([1, 0, 1]);
  });

  test("takes one statement at a time, and none that would end the transaction", async () => {
    const refused = ["commit", " /* x */ BEGIN", "rollback", "create table t (a int)", "set @@autocommit = 1"];
    refused.push("/*!40000 alter table counters disable keys */");
    const call = run(async (tx) => {
      await bump(tx);
      expect((await failureOf(tx.execute(sql.raw("select 1; commit")))).cause.code).toBe("ER_PARSE_ERROR");
      for (const text of refused) expect((await failureOf(tx.execute(sql.raw(text)))).cause.field).toBe("tx");
      throw "undo";
    });
    await expect(call).rejects.toBe("undo");
    expect(await world.valueOf()).toBe(0);
  });

  test("calls a procedure, whose results and errors are Drizzle's usual ones", async () => {
    await world.sql(`create procedure polite(fail bool) begin update counters set value = value + 1 where id = 1;
      if fail then signal sqlstate '45000'; end if; select 7 as seven; end`);
    await run(async (tx) => {
      expect(await firstRow(tx, "call polite(false)")).toEqual([{ seven: 7 }]);
      expect((await failureOf(tx.execute(sql`call polite(true)`))).cause.code).toBe("ER_SIGNAL_EXCEPTION");
      expect((await failureOf(tx.execute(sql`call absent()`))).cause.code).toBe("ER_SP_DOES_NOT_EXIST");
    });
    expect(await world.valueOf()).toBe(2);
  });

  test.each([
    ["commits", "commit"],
    ["undoes", "rollback; signal sqlstate '45000'"],
    ["switches", "set autocommit = 1"],
  ])("ends at a procedure that %s, and the next lock still holds", async (name, body) => {
    await world.sql(`create procedure ${name}() begin ${body}; end`);
    const gateway = await world.open({ locks: { poolSize: 1 } });
    const unlockedWrite = (tx) => failureOf(tx.execute(sql.raw(`call ${name}()`))).then(() => bump(tx));
    await expect(gateway.withLock("key", unlockedWrite)).rejects.toMatchObject({ code: "outcome_unknown" });
    expect(await world.valueOf()).toBe(0);
    await holdKey(gateway, "key", { gate: false });
    await expect(run(() => {}, { waitMs: 0 })).rejects.toMatchObject({ code: "busy" });
  });

  test("can do nothing after its callback, while statements begun inside it commit", async () => {
    const { kept } = await run((tx) => {
      for (const id of [2, 3]) void bump(tx, id);
      return { kept: tx };
    });
    await run(async () => expect((await failureOf(bump(kept))).cause.message).toMatch(/after its callback/));
    expect(await together(3, (index) => world.valueOf(index + 1))).toEqual([0, 1, 1]);
  });

  test("takes a sale, which commits and rolls back with it", async () => {
    const sku = await world.item(5);
    const sell = async (tx) => (await world.gateway.reserve(order(sku, "ana", { confirm: true }), { tx })).ok;
    await expect(run((tx) => sell(tx).then(() => Promise.reject("undo")))).rejects.toBe("undo");
    expect(await together(2, () => world.gateway.once("sale", sell))).toMatchObject([{ value: true }, { value: true }]);
    await world.expectBooks(sku, { available: 4, sold: 1 });
  });

  test("leaves no setting to the next user of the connection", async () => {
    const gateway = await world.open({ locks: { poolSize: 1 } });
    const settings = "select @@transaction_isolation as isolation, @@foreign_key_checks as checks";
    const read = (options?) => gateway.withLock("key", (tx) => firstRow(tx, settings), options);
    expect(await read({ isolation: "read committed" })).toMatchObject({ isolation: "READ-COMMITTED" });
    expect(await read({ isolation: "serializable" })).toMatchObject({ isolation: "SERIALIZABLE" });
    await gateway.withLock("key", (tx) => tx.execute(sql`set foreign_key_checks = 0`));
    expect(await read()).toEqual({ isolation: "REPEATABLE-READ", checks: 1 });
  });
});

describe("time", () => {
  test("past timeoutMs it rolls back, the signal fires, the lock is free and tx is dead", async () => {
    const lateWrite = signal();
    const call = run(
      async (tx, { signal: aborted }) => {
        await bump(tx);
        if (!aborted.aborted) await once(aborted, "abort");
        lateWrite.fire([aborted.reason.code, (await failureOf(bump(tx))).cause.code]);
        await new Promise(() => {});
      },
      { timeoutMs: 150 },
    );
    await expect(call).rejects.toMatchObject({ code: "timeout" });
    expect(await lateWrite.fired).toEqual(["timeout", "timeout"]);
    await (await world.open()).withLock("key", () => {}, { waitMs: 0 });
    expect(await world.valueOf()).toBe(0);
  });

  test("a timeout frees the lock even while a statement is running", async () => {
    await expect(run((tx) => tx.execute(sql`select sleep(30)`), { timeoutMs: 100 })).rejects.toMatchObject({
      code: "timeout",
    });
    expect(await run(() => "free", { waitMs: 2000 })).toBe("free");
  });

  test("timeoutMs also ends a statement that a callback left running when it threw", async () => {
    const work = (tx) => Promise.all([tx.execute(sql`select sleep(30)`), Promise.reject("mine")]);
    await expect(run(work, { timeoutMs: 100 })).rejects.toBe("mine");
    expect(await run(() => "free", { waitMs: 2000 })).toBe("free");
  });

  test("a callback that blocks the event loop past timeoutMs does not commit", async () => {
    await expect(run((tx) => bump(tx).then(block(120)), { timeoutMs: 100 })).rejects.toMatchObject({ code: "timeout" });
    expect(await world.valueOf()).toBe(0);
  });

  test("a callback that blocks until MySQL has ended its transaction is told that nothing was written", async () => {
    await expect(run((tx) => bump(tx).then(block(3500)))).rejects.toMatchObject({ code: "unavailable" });
    expect(await world.valueOf()).toBe(0);
  });
});

describe("errors", () => {
  test.each([new TypeError("mine"), { code: "ER_LOCK_DEADLOCK" }, undefined])("%s passes through", async (mine) => {
    let runs = 0;
    const work = async (tx) => {
      runs += 1;
      await bump(tx);
      throw mine;
    };
    await expect(run(work, { deadlockRetries: 3 })).rejects.toBe(mine);
    expect([runs, await world.valueOf()]).toEqual([1, 0]);
  });

  /** Two callbacks under different keys, which change rows 1 and 2 in crossed order. */
  async function crossed(second, options?) {
    const { gateway, records } = await world.openRecorded();
    const bothHoldOne = meeting(2);
    let runs = 0;
    const failures = await together(2, (index) => {
      const work = async (tx) => {
        runs += 1;
        await bump(tx, 1 + index);
        await bothHoldOne();
        await second(tx, 2 - index);
      };
      return failureOf(gateway.withLock(`crossed ${index}`, work, options));
    });
    const values = await together(3, (index) => world.valueOf(index + 1));
    return { codes: failures.flatMap((failure) => failure?.code ?? []), runs, values, records };
  }

  test("a deadlock is told apart, and the callback does not run again", async () => {
    expect(await crossed(bump)).toMatchObject({ codes: ["deadlock"], runs: 2, values: [1, 1, 0] });
  });

  test("a deadlock that is swallowed still ends the transaction, for queued and later writes too", async () => {
    const swallow = async (tx, id) => {
      await Promise.allSettled([tx.transaction((inner) => bump(inner, id)), bump(tx, id), bump(tx, 3)]);
      await failureOf(bump(tx, 3));
    };
    const { codes, values } = await crossed(swallow);
    expect([codes, values.toSorted()]).toEqual([["deadlock"], [1, 2, 2]]);
  });

  test("deadlockRetries runs it again, and each attempt has a record", async () => {
    const { records, ...ended } = await crossed(bump, { deadlockRetries: 2 });
    expect(ended).toEqual({ codes: [], runs: 3, values: [2, 2, 0] });
    expect(records.map(({ outcome }) => outcome).sort()).toEqual(["committed", "committed", "deadlock"]);
  });

  test.each([
    ["cutBefore", /for update/, null, 1],
    ["cutBefore", /update counters/, "unavailable", 0],
    ["cutAfter", /commit$/, "outcome_unknown", 1],
  ])("%s %s gives %s, and the callback runs once", async (cut, pattern, code, value) => {
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    await gateway.withLock("cut", () => {});
    void proxy[cut](pattern);
    let runs = 0;
    const failure = await failureOf(gateway.withLock("cut", (tx) => ++runs && bump(tx)));
    expect([failure?.code ?? null, runs, await world.valueOf()]).toEqual([code, 1, value]);
  });

  test("losing MySQL fires the signal of a callback that is busy elsewhere", async () => {
    const { proxy, gateway } = await world.openBehindProxy("mysql");
    const call = gateway.withLock("lost", async (tx, { signal: aborted }) => {
      await tx.update(counters).set({ value: 5 }).where(eq(counters.id, 1));
      proxy.become("refusing");
      await sleep(30_000, undefined, { signal: aborted });
    });
    await expect(call).rejects.toMatchObject({ code: "unavailable" });
    await expect(gateway.withLock("lost", () => {})).rejects.toMatchObject({ code: "unavailable" });
    expect(await world.valueOf()).toBe(0);
  });
});
