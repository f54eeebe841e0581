import { seal } from "../../../src/engine/owners/seal.js";
import { counterOf } from "../redis/server.js";

const delay = (trip, { dice }) => {
  trip[dice.pick(["outMs", "backMs"])] += dice.spread(5, dice.chance(0.1) ? 1500 : 50);
};

/** Expiry does not need Redis, so none of these excuses a late hold. */
export const REDIS_FAULTS = {
  "a gate lapses": {
    at: /mysql.(lock|write)|redis.(passOn|renew)/,
    weight: 2,
    strike(_, { dice, redis }) {
      const held = [...redis.keys.keys()].filter((key) => key.includes("gate") && redis.get(key));
      return held.length > 0 && redis.keys.delete(dice.pick(held));
    },
  },

  "Redis is flushed": {
    at: /^redis/,
    weight: 0.7,
    strike(_, { redis }) {
      if (redis.keys.size === 0) return false;
      redis.keys.clear();
    },
  },

  "Redis goes back to an older state": {
    at: /^redis/,
    weight: 0.7,
    strike(_, { redis }) {
      const { backup } = redis;
      redis.backup = backup ? null : new Map(redis.keys);
      if (!backup) return false;
      redis.keys = backup;
    },
  },

  "the counter is wrong": {
    at: /redis.admit/,
    weight: 5,
    strike({ details }, { dice, redis }) {
      const [[itemId], units] = [dice.pick(details), dice.pick([0, 1, 3, 1_000_000])];
      if (redis.get(counterOf(itemId)) === units) return false;
      redis.setCounter(itemId, units);
    },
  },

  "Redis gives the opposite answer": {
    at: /redis.(take|passOn|renew|admit)/,
    weight: 2,
    strike(trip) {
      const opposites = {
        taken: "turned_away",
        turned_away: "taken",
        owner: "not_owner",
        not_owner: "owner",
        wanted: "owner",
      };
      // A refusal that has really taken the gate leaves it to lapse.
      trip.distort = (replies) => replies.map((reply) => opposites[reply] ?? reply.map((verdict) => !verdict));
    },
  },

  "Redis is slow": { at: /^redis\.(?!message)/, weight: 1, strike: delay },

  "a command or its reply is lost": {
    at: /^redis\.(?!message)/,
    weight: 0.1,
    strike(trip, { dice }) {
      trip[dice.pick(["outMs", "backMs"])] = Infinity;
    },
  },

  "a message is lost or late": {
    at: /redis.message/,
    weight: 2,
    strike(trip, { dice }) {
      trip.backMs = dice.chance(0.5) ? Infinity : dice.spread(5, 2000);
    },
  },

  "a message arrives long after its sender has given up": {
    at: /redis.message.sealed/,
    weight: 2,
    strike(trip, { dice }) {
      trip.backMs = dice.between(1000, 5000);
    },
  },

  "a message is doubled": {
    at: /redis.message.sealed/,
    weight: 2,
    strike({ message, extras }, { dice }) {
      extras.push([dice.spread(0.1, 3000), message]);
    },
  },

  "a message is forged": {
    at: /redis.message.sealed/,
    weight: 1,
    strike({ channel, message, extras }, { dice, redis }) {
      const altered = Buffer.from(message);
      altered[dice.whole(0, altered.length - 1)] ^= 1 << dice.whole(0, 7);
      const envelope = { from: "0".repeat(24), serial: dice.whole(1, 1e9), text: '{"type":"gone"}' };
      const underAnotherKey = seal(Buffer.alloc(32), channel, envelope);
      const meantForAnother = redis.overheard ?? message.subarray(0, 20);
      redis.overheard = message;
      extras.push([dice.spread(0.1, 50), dice.pick([altered, underAnotherKey, meantForAnother])]);
    },
  },

  "Redis is away": {
    at: /^redis\.(?!message)/,
    weight: 0.05,
    strike(_, { dice, redis, scheduler }) {
      if (scheduler.now < redis.downUntil) return false;
      redis.downUntil = scheduler.now + dice.spread(10, 2000);
    },
  },
};
