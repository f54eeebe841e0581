import { GATEWAY_FAULTS } from "./gateway.js";
import { MYSQL_FAULTS } from "./mysql.js";
import { REDIS_FAULTS } from "./redis.js";

/**
 * A fault may strike at each step whose name matches `at`, as often as its `weight` says. `strike(trip, world)` changes
 * the trip or the world, and returns false if it found nothing to hit, so that it is not counted.
 */
export const FAULTS = { ...MYSQL_FAULTS, ...REDIS_FAULTS, ...GATEWAY_FAULTS };

/** Decides which faults strike, and counts those that do. */
export class Storm {
  struck = {};
  #faults = [];
  #byStep = new Map();
  #intensity = 0;
  #steps;

  constructor(world) {
    this.world = world;
  }

  /** Each run has only some kinds, since a fault that ends a round early hides those that would come later in it. */
  start(intensity, steps) {
    const { dice } = this.world;
    const share = dice.between(0.3, 1);
    this.#faults = Object.entries(FAULTS).filter(() => dice.chance(share));
    this.#intensity = intensity;
    this.#steps = steps;
  }

  stop() {
    this.#intensity = 0;
  }

  /** At most one fault strikes a step. Returns whether one has. */
  mayStrike(trip) {
    if (this.#intensity === 0 || !trip.process.isRunning) return false;
    const { world } = this;
    const { faults, total } = this.#faultsAt(trip.step);
    if (!world.dice.chance(Math.min(total * this.#intensity, 0.75))) return false;
    let left = world.dice.between(0, total);
    for (const [name, { weight, strike }] of faults) {
      left -= weight;
      if (left > 0) continue;
      if (strike(trip, world) === false) return false;
      this.struck[name] = (this.struck[name] ?? 0) + 1;
      world.note?.(trip.process.name, `FAULT at ${trip.step}: ${name}`);
      return true;
    }
    return false;
  }

  #faultsAt(step) {
    if (!this.#byStep.has(step)) {
      const faults = this.#faults.filter(([, { at }]) => at.test(step) && this.#steps.test(step));
      this.#byStep.set(step, { faults, total: faults.reduce((sum, [, { weight }]) => sum + weight, 0) });
    }
    return this.#byStep.get(step);
  }
}
