import { SILENCE_LIMIT_MS } from "../../../src/engine/timings.js";
import { SHARDS } from "../../../src/features/items/tables.js";
import { StoreFailure } from "../../../src/ledger/failure.js";
import { Transaction } from "../mysql/transaction.js";

const LONGEST_DEADLINE_MS = 5000;

/** Holds cannot come back while a fault keeps the sweep from their rows, so each says for how long it can. */
const failWith = (kind) => (trip, world) => {
  trip.failure = new StoreFailure(kind, `A fault: ${kind}.`);
  world.history.excuseHolds(trip.outMs + trip.backMs);
};

const hasWork = ({ details: { shards, locking, writes } }) =>
  writes ? writes.length > 0 : shards.size > 0 && typeof locking === "number";

export const MYSQL_FAULTS = {
  "COMMIT's reply is lost": {
    at: /mysql.commit/,
    weight: 4,
    strike(trip, { dice, history }) {
      trip.backMs = Infinity;
      // Mostly the connection breaks. Otherwise the client waits out its deadline.
      if (dice.chance(0.95)) trip.cutAfterMs = dice.spread(0.1, 50);
      history.excuseHolds(trip.cutAfterMs ?? LONGEST_DEADLINE_MS);
    },
  },

  "COMMIT arrives after its client has given up": {
    at: /mysql.commit/,
    weight: 2,
    strike(trip, { dice, history }) {
      trip.cutAfterMs = dice.spread(0.1, 5);
      trip.outMs = trip.cutAfterMs + dice.spread(1, dice.chance(0.1) ? 4000 : 100);
      history.excuseHolds(trip.outMs);
    },
  },

  "the connection goes silent": {
    at: /^mysql/,
    weight: 0.05,
    strike(trip, { dice, history }) {
      trip[dice.pick(["outMs", "backMs"])] = Infinity;
      if (dice.chance(0.5)) trip.cutAfterMs = dice.spread(1, 500);
      history.excuseHolds(trip.cutAfterMs ? SILENCE_LIMIT_MS : LONGEST_DEADLINE_MS);
    },
  },

  "the connection is reset": { at: /^mysql/, weight: 1, strike: failWith("connection") },

  "MySQL is slow": {
    at: /^mysql/,
    weight: 1,
    strike(trip, { dice, history }) {
      const ms = dice.spread(10, dice.chance(0.05) ? 4000 : 100);
      trip[dice.pick(["outMs", "backMs"])] += ms;
      history.excuseHolds(ms);
    },
  },

  "a deadlock": {
    at: /mysql.(lock|write)/,
    weight: 2,
    strike: (trip, world) => hasWork(trip) && failWith("deadlock")(trip, world),
  },

  "a lock wait times out": {
    at: /mysql.(lock|write)/,
    weight: 0.7,
    strike(trip, world) {
      if (!hasWork(trip)) return false;
      trip.outMs += trip.details.locking ?? trip.details.waitMs ?? 1000;
      failWith("lock_wait")(trip, world);
    },
  },

  "another client locks a row that a round wants": {
    at: /mysql.lock/,
    weight: 0.7,
    strike({ details: { shards, reads } }, { dice, mysql, scheduler, history }) {
      const slot = dice.pick([
        ...[...shards].flatMap(([itemId, all]) => [...all].map((shard) => mysql.slots.find(SHARDS, { itemId, shard }))),
        ...reads.flatMap(({ index, keys }) => keys.map((key) => mysql.slots.find(index, key))),
      ]);
      if (!slot?.committed || slot.holder) return false;
      const [other, ms] = [new Transaction(mysql), dice.spread(20, 1500)];
      other.locks.tryTake(slot);
      scheduler.after(ms, () => other.rollBack());
      history.excuseHolds(ms);
    },
  },

  "the disk is full": {
    at: /mysql.write/,
    weight: 0.3,
    strike: (trip, world) => hasWork(trip) && failWith("full")(trip, world),
  },

  "no connection comes free": {
    at: /pool/,
    weight: 0.05,
    strike: (_, { history }) => history.excuseHolds(LONGEST_DEADLINE_MS),
  },

  "MySQL crashes": {
    at: /^mysql/,
    weight: 0.03,
    strike(_, { dice, mysql, scheduler, history }) {
      if (scheduler.now < mysql.downUntil) return false;
      const ms = dice.spread(10, dice.chance(0.1) ? 8000 : 300);
      mysql.crash(ms);
      history.excuseHolds(ms);
    },
  },
};
