import { join } from "node:path";
import { sql } from "drizzle-orm";
import { int, mysqlTable, varchar } from "drizzle-orm/mysql-core";
import { beforeAll, beforeEach, expect, onTestFinished } from "vitest";
import { defineStateMachine } from "../../../src/index.js";
import { envOf, start } from "../../support/processes.js";
import { signal } from "../../support/proxy.js";
import { times, useWorld } from "../../support/world.js";

export const counters = mysqlTable("counters", { id: int("id").primaryKey(), value: int("value").notNull() });

export const bump = (tx, id = 1) => tx.execute(sql`update counters set value = value + 1 where id = ${id}`);

/** Read, then write: it loses updates unless a lock keeps callers apart. */
export async function readThenWrite(tx, id = 1) {
  const [[{ value }]] = await tx.execute(sql`select value from counters where id = ${id}`);
  await tx.execute(sql`update counters set value = ${value + 1} where id = ${id}`);
}

export const failureOf = (promise) =>
  promise.then(
    () => null,
    (error) => error,
  );

/** A world whose `counters` 1, 2, 3 and 10 are zero at the start of each test. */
export function useLockWorld() {
  const world = useWorld();
  beforeAll(() => world.sql("create table counters (id int primary key, value int not null)"));
  beforeEach(async () => void (await world.sql("replace into counters values (1, 0), (2, 0), (3, 0), (10, 0)")));
  return Object.assign(world, {
    valueOf: async (id = 1) => (await world.sql("select value from counters where id = ?", [id]))[0].value,
    gateKeys: async () => (await world.redisKeys()).filter((key) => /:lock:.*:gate$/.test(key)),
    async openRecorded(locks = {}, options = {}) {
      const records = [];
      return {
        records,
        gateway: await world.open({ locks: { ...locks, onRecord: (r) => records.push(r) }, ...options }),
      };
    },
  });
}

/** Resolves, once `lock` has run its callback, with the function that lets the callback return. */
export async function holding(lock) {
  const [entered, released] = [signal(), signal()];
  const ended = lock(() => {
    entered.fire();
    return released.fired;
  });
  onTestFinished(() => released.fire());
  await Promise.race([entered.fired, ended]);
  return () => {
    released.fire();
    return ended;
  };
}

export const holdKey = (gateway, key, options?) => holding((work) => gateway.withLock(key, work, options));

/** Every way to have `work(tx)` run under the lock of an `id` below 100. */
export function useLockCalls(world) {
  const table = mysqlTable("tasks", { id: int().primaryKey(), status: varchar({ length: 8 }).notNull() });
  beforeAll(async () => {
    await world.sql("create table tasks (id int primary key, status varchar(8) not null)");
    await world.sql("insert into tasks values ?", [times(100, (id) => [id, "open"])]);
  });
  const transitionWith = (rule) => (gateway, id, work, options?) => {
    const transitions = [{ from: "open", event: "touch", to: "open", ...rule(work) }];
    const machine = defineStateMachine({ table, column: table.status, transitions });
    return gateway.transition(machine, id, "touch", undefined, options);
  };
  return {
    withLock: (gateway, id, work, options?) => gateway.withLock(`task ${id}`, work, options),
    once: (gateway, id, work, options?) => gateway.once(`task ${id}`, work, options),
    lockRows: (gateway, id, work, options?) => gateway.lockRows(table, id, work, options),
    guard: transitionWith((work) => ({ guard: (_row, _context, { tx }) => work(tx) })),
    effect: transitionWith((work) => ({ effect: work })),
  };
}

/** Each caller goes on once `count` have arrived. */
export function meeting(count) {
  const full = signal();
  let arrived = 0;
  return () => {
    if (++arrived >= count) full.fire();
    return full.fired;
  };
}

export function startWorker(job, options, urls) {
  const args = [join(import.meta.dirname, "worker.js"), job, JSON.stringify(options)];
  const worker = start(process.execPath, args, envOf(urls));
  async function stop() {
    worker.child.stdin.end();
    const { code, stdout, stderr } = await worker.ended;
    expect(code, stderr).toBe(0);
    return JSON.parse(stdout.trim().split("\n").at(-1));
  }
  return { ...worker, stop };
}
