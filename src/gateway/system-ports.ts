import { randomInt } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { v7 } from "uuid";
import type { Clock } from "../engine/ports.js";
import type { Random } from "../ledger/random.js";

export const systemClock: Clock = {
  now: () => performance.now(),
  date: () => Date.now(),
  setTimer: (callback, inMs) => setTimeout(callback, inMs),
  clearTimer: (timer) => clearTimeout(timer as NodeJS.Timeout),
  nextTurn: () => setImmediate(),
};

export const systemRandom: Random = { newId: () => v7(), newToken: () => randomInt(2 ** 48 - 1) };
