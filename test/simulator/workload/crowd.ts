const CALM_WAVES = 10;
const WAVE = 16;
/** Enough for a batch to be split into two rounds. */
const RUSH = 140;

/**
 * First-time buyers of one item, in waves at one gateway. A round guesses that its buyers are new only after a long
 * stretch in which nothing else has happened, so the faults and the other actors have to wait for `warmUp`.
 */
export class Crowd {
  #orders = [];

  constructor(shop) {
    const { dice, world } = shop;
    Object.assign(this, { shop, gateway: dice.pick(world.gateways) });
    const stock = CALM_WAVES * WAVE + dice.pick([dice.whole(4, RUSH), 1000, 1000]);
    const supply = dice.chance(0.3) ? { units: shop.seats(Math.ceil(stock / 4), 4) } : { stock };
    shop.addItem({ sku: "crowded", ...supply, shards: dice.pick([1, 2, 4, 8]), perUserLimit: dice.pick([null, 1]) });
  }

  async warmUp() {
    for (let wave = 0; wave < CALM_WAVES; wave++) await this.#send(WAVE, 0);
  }

  /** Now some have been here before, so a guess can be wrong. */
  async rush() {
    const { dice } = this.shop;
    const sizes = [WAVE, WAVE, WAVE].toSpliced(dice.whole(0, 2), 0, RUSH);
    for (const size of sizes) if (this.shop.isOpen) await this.#send(size, dice.pick([0, 0.1]));
  }

  #send(size, returningShare) {
    const { dice } = this.shop;
    const earlier = [...this.#orders];
    const calls = Array.from({ length: size }, () => {
      const returning = dice.chance(returningShare) && dice.pick(earlier);
      if (returning && dice.chance(0.5)) return this.gateway.call(returning);
      const userId = returning?.userId ?? `${1000 + this.#orders.length}`;
      const lines = [{ sku: "crowded", quantity: 1 }];
      this.#orders.push(this.shop.order({ userId, lines, waitMs: 3000, confirm: false, holdMs: 1500 }));
      return this.gateway.call(this.#orders.at(-1));
    });
    return Promise.all(calls);
  }
}
