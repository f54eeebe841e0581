import { Dice } from "../simulator/dice.js";
import { inMs } from "./steps.js";

const USERS = ["$ana", "$bo", "$cy", "$di", "$ed"];
/** Each level's items may be made of those before it. */
export const LEVELS = [
  { $run: "run" },
  { $venue: "pool" },
  { $mug: "plain", $cap: "plain", $day: "tier", $stalls: "seats", $sunday: "seats", $voucher: "codes" },
  { $child: "type", $bundle: "bundle" },
];
const KINDS = Object.assign({}, ...LEVELS);
export const SKUS = Object.keys(KINDS);
export const LONG_MS = 3_600_000;
/** When one queue ends and the next starts, until that is moved. */
export const HANDOVER = "2999-01-01T00:00:00.000Z";

/** Two users share each card but the last. */
export const cardOf = (userId) => `$card-${Math.floor(USERS.indexOf(userId) / 2)}`;
/** An allocation's sku begins with its source's. */
export const sourceOf = (sku) => sku.split("/")[0];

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
    const lines = [...new Map(items.map((item) => [item.sku, this.line(item)])).values()];
    if (this.chance(0.85)) return lines;
    const anyOf = [...new Set([...this.several(2, () => this.item().sku), lines[0].sku])];
    return lines.with(0, { anyOf, quantity: lines[0].quantity ?? 1 });
  }

  identitiesOf(userId, probability = 1) {
    return this.maybe(probability, { identities: { card: cardOf(userId) } });
  }

  override() {
    const override = [...new Set(this.several(3, () => this.pick(["queue", "times", "pause", "limits"])))];
    return this.maybe(0.12, { override, actor: "boss" });
  }

  /** One unit of the cart. */
  partOf({ lines }) {
    const { sku, units } = this.pick(lines);
    return units?.length && this.chance(0.5) ? { sku, units: [this.pick(units)] } : { sku, quantity: 1 };
  }

  /** What to allocate or move out of the item. */
  someOf({ hasUnits, secret, unitIds }) {
    const isNamed = hasUnits && !secret && unitIds.size > 0 && this.chance(0.5);
    return isNamed ? { units: [this.pick([...unitIds])] } : { quantity: this.whole(1, 3) };
  }

  /** Some items of the levels before the item's own. */
  poolsFor(sku) {
    const levelOf = (each) => LEVELS.findIndex((level) => sourceOf(each) in level);
    const lower = this.history.items().filter((item) => levelOf(item.sku) < levelOf(sku));
    return lower.filter(() => this.chance(0.3)).map((item) => ({ sku: item.sku, quantity: this.pick([1, 1, 2]) }));
  }

  limits(probability) {
    const window = this.maybe(0.5, { windowMs: this.pick([200, LONG_MS]) });
    return this.maybe(probability, { limits: [{ by: this.pick(["user", "card"]), max: this.whole(3, 9), ...window }] });
  }

  seat(place = this.whole(1, 14)) {
    return { id: `A-${place}`, row: "A", place, ...(place === 1 && { accessible: true }) };
  }

  codes(most) {
    return this.several(most, (at) => ({ id: `${this.fresh("code")}.${at}` }));
  }

  newItem(sku) {
    const stock = { stock: this.pick([2, 6, 20, 40]), shards: this.pick([1, 2, 4]) };
    const madeOf = (...pools) => ({ pools: pools.filter((pool) => this.history.item(pool.sku ?? pool)) });
    const pools = madeOf("$venue");
    const parts = [
      ["$mug", { sku: "$cap", quantity: 2 }],
      ["$stalls", "$sunday"],
      ["$mug", "$voucher"],
    ];
    const byKind = {
      run: () => ({ unlimited: true, poolOnly: true }),
      pool: () => ({ ...stock, stock: 60, ...this.maybe(0.5, madeOf("$run")) }),
      type: () => ({ unlimited: true, ...madeOf({ sku: "$stalls", quantity: this.whole(1, 2) }) }),
      bundle: () => ({ unlimited: true, ...madeOf(...this.pick(parts)) }),
      plain: () => stock,
      tier: () => ({ ...stock, ...pools }),
      seats: () => ({ units: this.several(12, (at) => this.seat(at + 1)), ...this.maybe(0.5, pools) }),
      codes: () => ({ secret: true, units: this.codes(12) }),
    };
    const limits = { ...this.maybe(0.2, { perUserLimit: this.whole(2, 8) }), ...this.limits(0.3) };
    return { sku, ...byKind[KINDS[sku]](), ...limits };
  }
}
