import { SILENCE_LIMIT_MS } from "../../../src/engine/timings.js";

const ANY_STEP = /^(mysql|redis)/;
const DAY_MS = 86_400_000;

const ANY_GATEWAY = {
  "a gateway is killed": {
    at: ANY_STEP,
    weight: 0.04,
    strike({ process }, { dice, history }) {
      const closesSockets = dice.chance(0.8);
      process.kill({ afterSending: dice.chance(0.5), closesSockets });
      history.excuseHolds(closesSockets ? 0 : SILENCE_LIMIT_MS);
    },
  },

  "a gateway is frozen": {
    at: ANY_STEP,
    weight: 0.3,
    strike({ process }, { dice, history }) {
      const ms = dice.spread(5, dice.chance(0.1) ? 8000 : 200);
      process.freeze(ms, { afterSending: dice.chance(0.5) });
      history.excuse("frozen", ms, process.name);
      history.excuseHolds(ms);
    },
  },

  "a gateway's clock jumps": {
    at: /clock/,
    weight: 1,
    strike({ process }, { dice }) {
      process.skewMs = dice.pick([-1, 1]) * dice.spread(100, DAY_MS);
    },
  },
};

/** An owner renews its gates in each round, just as that writes. Others seldom hold theirs for long enough to. */
const onOwner = (fault, weight) => ({ ...fault, at: /redis.renew/, weight });

export const GATEWAY_FAULTS = {
  ...ANY_GATEWAY,
  "an owner is killed": onOwner(ANY_GATEWAY["a gateway is killed"], 0.2),
  "an owner is frozen": onOwner(ANY_GATEWAY["a gateway is frozen"], 0.6),
  "an owner is closed and replaced": {
    at: /redis.renew/,
    weight: 0.3,
    strike: ({ process }, { gateways }) => gateways.find((gateway) => gateway.process === process)?.replace() ?? false,
  },
};
