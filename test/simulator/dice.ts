import { uniformFloat32 } from "pure-rand/distribution/uniformFloat32";
import { xoroshiro128plus } from "pure-rand/generator/xoroshiro128plus";

/** Every choice of a run comes from here, so its seed decides them all. */
export class Dice {
  #generator;

  constructor(seed) {
    this.#generator = xoroshiro128plus(seed);
    // Neighbouring seeds would otherwise start with nearly the same numbers.
    this.#generator.jump();
  }

  chance(probability) {
    return uniformFloat32(this.#generator) < probability;
  }

  between(least, most) {
    return least + uniformFloat32(this.#generator) * (most - least);
  }

  /** Each order of magnitude is as likely as the next, so most are small and a few are large. */
  spread(least, most) {
    return least * (most / least) ** uniformFloat32(this.#generator);
  }

  whole(least, most) {
    return Math.floor(this.between(least, most + 1));
  }

  pick(list) {
    return list[this.whole(0, list.length - 1)];
  }
}
