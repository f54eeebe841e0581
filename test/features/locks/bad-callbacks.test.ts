import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { StockgateError } from "../../../src/index.js";
import { silentLogger } from "../../support/world.js";
import { bump, useLockCalls, useLockWorld } from "./support.js";

const world = useLockWorld();
const CALLS = useLockCalls(world);
let lastId = 0;

const explode = () => {
  throw new Error("Do not look at me.");
};
const revoked = Proxy.revocable({}, {});
revoked.revoke();
const UNREADABLE = { name: { get: explode }, message: { get: explode }, code: { get: explode } };

const ODD_VALUES = [
  undefined,
  null,
  Symbol("thrown"),
  Object.create(null),
  revoked.proxy,
  Object.create(Error.prototype, UNREADABLE),
  Object.create(StockgateError.prototype, UNREADABLE),
  Object.assign(new Error(), { message: Symbol("message") }),
];

const throwing = (value) => () => {
  throw value;
};

/** Compares by identity, since neither a promise nor `expect` can carry such a value. */
const rejectsWith = (call, value) =>
  call.then(
    () => false,
    (error) => error === value,
  );

describe.each(Object.keys(CALLS))("%s", (kind) => {
  test("whatever it throws reaches the caller, is rolled back, and frees the lock and the connection", async () => {
    const { gateway, records } = await world.openRecorded({ poolSize: 1 });
    const id = ++lastId;
    const connections = new Set();
    for (const value of ODD_VALUES) {
      const work = async (tx) => {
        connections.add((await tx.execute("select connection_id() as id"))[0][0].id);
        await bump(tx);
        throw value;
      };
      expect(await rejectsWith(CALLS[kind](gateway, id, work, { waitMs: 0 }), value)).toBe(true);
      expect(await rejectsWith(CALLS[kind](gateway, id, throwing(value), { waitMs: 0 }), value)).toBe(true);
    }
    expect(records.map(({ outcome }) => outcome)).toEqual(ODD_VALUES.flatMap(() => ["rolled_back", "rolled_back"]));
    expect([await world.valueOf(), connections.size]).toEqual([0, 1]);
  });
});

// Vitest fails the run on an unhandled rejection, which would have ended a real process.
test("whatever a callback throws after its time is up, the next call runs", async () => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  for (const value of ODD_VALUES) {
    const work = (_tx, { signal }) => once(signal, "abort").then(throwing(value));
    await expect(gateway.withLock("late", work, { timeoutMs: 1 })).rejects.toMatchObject({ code: "timeout" });
  }
  expect(await gateway.withLock("late", () => "ran")).toBe("ran");
});

test("whatever a callback throws after losing its connection, the call ends", async () => {
  const gateway = await world.open({ locks: { poolSize: 1 } });
  for (const value of ODD_VALUES) {
    const work = (tx) => tx.execute("kill connection_id()").catch(throwing(value));
    const isOwnOrLoss = (error) => error === value || error.code === "unavailable";
    expect(await gateway.withLock("lost", work).then(() => false, isOwnOrLoss)).toBe(true);
  }
  expect(await gateway.withLock("lost", () => "ran")).toBe("ran");
});

test.each([
  ["throws", throwing],
  ["rejects with", (value) => () => Promise.reject(value)],
  // biome-ignore lint/suspicious/noThenProperty: a thenable is the point
  ["returns a thenable that throws", (value) => () => ({ then: throwing(value) })],
])("whatever onRecord %s is logged, and the call commits", async (_, failWith) => {
  const errors = [];
  const logger = { ...silentLogger, error: (_details, message) => errors.push(message) };
  const listeners = ODD_VALUES.map(failWith);
  const gateway = await world.open({ logger, locks: { poolSize: 1, onRecord: () => listeners.shift()() } });
  for (const _value of ODD_VALUES) await gateway.withLock("recorded", (tx) => bump(tx));
  expect(await world.valueOf()).toBe(ODD_VALUES.length);
  await expect.poll(() => errors).toEqual(ODD_VALUES.map(() => expect.stringMatching(/^locks.onRecord failed: /)));
});
