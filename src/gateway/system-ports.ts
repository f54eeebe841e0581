import { randomInt } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import type { Clock } from "../engine/ports.js";
import type { Random } from "../ledger/random.js";
import { IdMaker } from "../platform/ids.js";

export const systemClock: Clock = {
  now: () => performance.now(),
  date: () => Date.now(),
  setTimer: (callback, inMs) => setTimeout(callback, inMs),
  clearTimer: (timer) => clearTimeout(timer as NodeJS.Timeout),
  nextTurn: () => setImmediate(),
};

const { newId, startBlock } = new IdMaker();

export const systemRandom: Random = { newId, startBlock, newToken: () => randomInt(2 ** 48 - 1) };
