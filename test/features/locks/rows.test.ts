import { eq, sql } from "drizzle-orm";
import { bigint, int, mysqlTable, primaryKey, varchar } from "drizzle-orm/mysql-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { updateVersioned } from "../../../src/index.js";
import { together } from "../../support/world.js";
import { bump, counters, failureOf, holding, useLockWorld } from "./support.js";

const world = useLockWorld();
const rowsOf = (table, ids, options?) => world.gateway.lockRows(table, ids, (_tx, rows) => rows, options);
const holdRows = (ids, options?) => holding((work) => world.gateway.lockRows(counters, ids, work, options));

const people = mysqlTable("people", { name: varchar("name", { length: 20 }).primaryKey() });
const seats = mysqlTable("seats", { line: int("line"), seat: bigint("seat", { mode: "bigint" }) }, (table) => [
  primaryKey({ columns: [table.line, table.seat] }),
]);
const notes = mysqlTable("notes", { id: int("id").primaryKey(), words: int("words"), version: int("version") });

beforeAll(async () => {
  await world.sql("create table people (name varchar(20) collate utf8mb4_0900_ai_ci primary key)");
  await world.sql("insert into people values ('Ana'), ('bo'), ('Cy')");
  await world.sql("create table seats (line int, seat bigint, primary key (line, seat))");
  await world.sql("insert into seats values (1, 1), (1, 9007199254740993), (2, 1)");
  await world.sql("create table notes (id int primary key, words int, version int)");
  await world.sql("create table old (id int primary key) engine = MyISAM");
  await world.sql("create table western (name varchar(20) character set latin1 primary key)");
  await world.sql("create table unkeyed (id int)");
  await world.sql("create view viewed as select id from counters");
});

describe("lockRows", () => {
  test("gives each row once, in key order", async () => {
    expect((await rowsOf(counters, [10, 2, 1, 2])).map(({ id }) => id)).toEqual([1, 2, 10]);
    expect(await rowsOf(people, ["cy", "BO", "ana", "Ana"])).toEqual([{ name: "Ana" }, { name: "bo" }, { name: "Cy" }]);
    const ids = [
      { line: 2, seat: 1n },
      { line: 1, seat: 9007199254740993n },
    ];
    expect(await rowsOf(seats, ids)).toEqual(ids.toReversed());
  });

  test.each([true, false])("crossed orders neither deadlock nor lose an update (gate: %s)", async (gate) => {
    const gateways = await together(3, () => world.open());
    const addOne = async (tx, rows) => {
      for (const { id, value } of rows)
        await tx
          .update(counters)
          .set({ value: value + 1 })
          .where(eq(counters.id, id));
    };
    await together(30, (index) =>
      gateways[index % 3].lockRows(counters, index % 2 ? [1, 2] : [2, 1], addOne, { gate, waitMs: 30_000 }),
    );
    expect([await world.valueOf(1), await world.valueOf(2)]).toEqual([30, 30]);
  });

  test("locks its rows against any client, and no other row or gap", async () => {
    await holdRows([1, 3, 10]);
    const lock = (id) => failureOf(world.sql("select 1 from counters where id = ? for update nowait", [id]));
    expect([(await lock(3))?.code, await lock(2)]).toEqual(["ER_LOCK_NOWAIT", null]);
    await world.holdOpen("insert into counters values (5, 0), (11, 0)");
  });

  test.each([0, 100])("is busy after waitMs %i when another client has a row", async (waitMs) => {
    await world.holdOpen("select 1 from counters where id = 2 for update");
    const startedAt = performance.now();
    await expect(rowsOf(counters, [1, 2], { waitMs })).rejects.toMatchObject({ code: "busy" });
    expect(performance.now() - startedAt).toBeLessThan(waitMs + 400);
  });

  test("is busy, even with waitMs 0, when another client has the whole table", async () => {
    const other = await world.pool.getConnection();
    onTestFinished(() => other.destroy());
    await other.query("lock tables counters read");
    await expect(rowsOf(counters, 1, { waitMs: 0 })).rejects.toMatchObject({ code: "busy" });
  });

  test("after a wait, even a table's first callback reads what the last holder wrote", async () => {
    const release = await holding((work) =>
      world.gateway.lockRows(counters, 1, (tx) => bump(tx, 2).then(work), { gate: false }),
    );
    const read = (tx) => tx.select().from(counters).where(eq(counters.id, 2));
    const waiter = (await world.open()).lockRows(counters, 1, read);
    await world.rowWaiters(1);
    await release();
    expect(await waiter).toEqual([{ id: 2, value: 1 }]);
  });

  test("says which ids are missing, and does not run the callback", async () => {
    const failure = await failureOf(world.gateway.lockRows(counters, [7, 1, 8], () => expect.unreachable()));
    expect(failure).toMatchObject({ code: "missing_rows", missing: [7, 8], message: expect.stringContaining("7, 8") });
    expect(await failureOf(rowsOf(people, ["ana", "' or 1 -- ?"]))).toMatchObject({ missing: ["' or 1 -- ?"] });
    const thousand = Array.from({ length: 1000 }, (_, id) => id);
    expect((await failureOf(rowsOf(counters, thousand))).missing).toHaveLength(996);
  });

  test("asking again for a held row fails at once", async () => {
    const failure = await world.gateway.lockRows(counters, [1, 2], () => failureOf(rowsOf(counters, [2])));
    expect(failure).toMatchObject({ code: "invalid_request", message: expect.stringContaining("already holds") });
  });

  const keyed = (name) => mysqlTable(name, { id: int("id").primaryKey() });
  test.each([
    [/InnoDB.*MyISAM/, keyed("old"), [1]],
    [/InnoDB.*a view/, keyed("viewed"), [1]],
    [/does not exist/, keyed("absent"), [1]],
    [/in the database it has none/, keyed("unkeyed"), [1]],
    [/in the database it has \(id\)/, mysqlTable("counters", { value: int("value").primaryKey() }), [0]],
    [/locks\.casing/, mysqlTable("counters", { id: int().primaryKey(), someValue: int() }), [1]],
    [/ids has a character/, mysqlTable("western", { name: varchar({ length: 20 }).primaryKey() }), ["a", "😀"]],
    [/must declare a primary key/, mysqlTable("counters", { id: int("id") }), [1]],
    [/mysqlTable/, "counters", [1]],
    [/ids\[0\] must be text/, people, [0]],
    [/ids\[1\] must be a safe integer/, counters, [1, "2up"]],
    [/ids\[0\].seat must be a bigint/, seats, [{ line: 1 }]],
    [/1 to 1000/, counters, []],
  ])("refuses: %s", async (message, table, ids) => {
    const failure = await failureOf(rowsOf(table, ids));
    expect(failure).toMatchObject({ code: "invalid_request", message: expect.stringMatching(message) });
  });
});

describe("updateVersioned", () => {
  const run = (work) => world.gateway.withLock("note", work);

  test("moves the version on, and returns a row that can be updated again", async () => {
    await world.sql("insert into notes values (1, 10, 0), (2, 10, 0)");
    const last = await world.gateway.lockRows(notes, 1, async (tx, [note]) => {
      const next = await updateVersioned(tx, notes, note, { ...note, words: 11 });
      return updateVersioned(tx, notes, next, { words: sql`${notes.words} * 2` });
    });
    expect(await world.sql("select * from notes")).toEqual([last, { id: 2, words: 10, version: 0 }]);
    expect(last).toEqual({ id: 1, words: 22, version: 2 });
    const byOtherColumn = run((tx) => updateVersioned(tx, counters, { id: 1, value: 0 }, {}, { column: "value" }));
    expect(await byOtherColumn).toEqual({ id: 1, value: 1 });
  });

  test("catches a writer that skipped the lock, and the whole callback rolls back", async () => {
    await world.sql("insert into notes values (3, 10, 0)");
    const { gateway, records } = await world.openRecorded();
    const call = gateway.withLock("note", async (tx) => {
      const [note] = await tx.select().from(notes).where(eq(notes.id, 3));
      await bump(tx);
      await world.sql("update notes set words = 99, version = 1 where id = 3");
      await updateVersioned(tx, notes, note, { words: note.words + 1 });
    });
    await expect(call).rejects.toMatchObject({ code: "version_conflict" });
    expect(await world.sql("select words from notes where id = 3")).toEqual([{ words: 99 }]);
    expect([await world.valueOf(), records[0].outcome]).toEqual([0, "version_conflict"]);
  });

  test.each([
    ["table", counters, { id: 1 }, {}],
    ["row.id", notes, { version: 0 }, {}],
    ["row.version", notes, { id: 1 }, {}],
    ["changes.wrods", notes, { id: 1, version: 0 }, { wrods: 1 }],
    ["changes.version", notes, { id: 1, version: 0 }, { version: 9 }],
    ["changes.id", notes, { id: 1, version: 0 }, { id: 9 }],
  ])("bad input names %s", async (field, ...args) => {
    await expect(run((tx) => updateVersioned(tx, ...args))).rejects.toMatchObject({ code: "invalid_request", field });
  });
});
