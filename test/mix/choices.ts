import { Dice } from "../simulator/dice.js";
import { inMs } from "./steps.js";

const USERS = ["$ana", "$bo", "$cy", "$di", "$ed"];
export const POOL = "$venue";
const KINDS = { $venue: "pool", $mug: "plain", $cap: "plain", $day: "tier", $stalls: "seats", $voucher: "codes" };
export const SKUS = Object.keys(KINDS);
export const LONG_MS = 3_600_000;

/** Thrown where a step needs something that the shop does not have yet. */
export const NOTHING_TO_CHOOSE = Symbol("nothing to choose");

/** The values for one step. They mostly fit what the feed has said of the shop, so that most calls succeed. */
export class Choices extends Dice {
  constructor(seed, shop, stepNumber) {
    super(seed);
    Object.assign(this, { shop, history: shop.history, stepNumber });
  }

  /** Now and then one that does not fit. */
  among(list, fits = (_each) => true) {
    const fitting = this.chance(0.06) ? list : list.filter(fits);
    if (fitting.length === 0) throw NOTHING_TO_CHOOSE;
    return this.pick(fitting);
  }

  maybe(probability, fields) {
    return this.chance(probability) ? fields : {};
  }

  fresh(what) {
    return `$${what}-${this.stepNumber}`;
  }

  several(most, make) {
    return Array.from({ length: this.whole(1, most) }, (_, at) => make(at));
  }

  user(fits?) {
    return this.among(USERS, fits);
  }

  item(fits?) {
    return this.among(this.history.items(), fits);
  }

  queue(fits = (queue) => !queue.hasEnded) {
    return this.among([...this.history.queues.values()], fits);
  }

  entry(fits?) {
    return this.among([...this.history.entries.values()], fits);
  }

  /** Holds that a queue has granted are few, so they get more than their share. */
  cart(...statuses) {
    const carts = [...this.history.carts.values()].filter((cart) => this.shop.labelOf(cart.id));
    const fits = ({ status }) => statuses.length === 0 || statuses.includes(status);
    const granted = carts.filter((cart) => cart.grantedBy && fits(cart));
    const cart = granted.length > 0 && this.chance(0.4) ? this.pick(granted) : this.among(carts, fits);
    return { ...cart, label: this.shop.labelOf(cart.id) };
  }

  /** So short that it runs out during the run, or so long that it never does. */
  lifeMs() {
    return this.chance(0.25) ? this.pick([100, 200]) : LONG_MS;
  }

  time() {
    return inMs(this.pick([0, 200, LONG_MS]));
  }

  line({ sku, hasUnits, secret }) {
    const quantity = this.pick([1, 1, 1, 2, 3]);
    if (!hasUnits || secret) return { sku, quantity };
    if (this.chance(0.25)) return { sku, units: [this.seat().id] };
    return { sku, quantity, ...this.maybe(0.4, { together: false }), ...this.maybe(0.1, { accessible: true }) };
  }

  linesFor(userId) {
    const items = this.several(this.pick([1, 1, 3]), () => this.item((item) => this.history.sellsTo(userId, item)));
    return [...new Map(items.map((item) => [item.sku, this.line(item)])).values()];
  }

  seat(place = this.whole(1, 14)) {
    return { id: `A-${place}`, row: "A", place, ...(place === 1 && { accessible: true }) };
  }

  codes(most) {
    return this.several(most, (at) => ({ id: `${this.fresh("code")}.${at}` }));
  }

  newItem(sku) {
    const stock = { stock: this.pick([2, 6, 20, 40]), shards: this.pick([1, 2, 4]) };
    const pools = this.history.item(POOL) ? { pools: [POOL] } : {};
    const byKind = {
      pool: () => ({ ...stock, stock: 60 }),
      plain: () => stock,
      tier: () => ({ ...stock, ...pools }),
      seats: () => ({ units: this.several(12, (at) => this.seat(at + 1)), ...this.maybe(0.5, pools) }),
      codes: () => ({ secret: true, units: this.codes(12) }),
    };
    return { sku, ...byKind[KINDS[sku]](), ...this.maybe(0.25, { perUserLimit: this.whole(2, 8) }) };
  }
}
