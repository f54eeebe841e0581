import { toNewItem } from "../../../src/features/items/new-item.js";
import { OVERRIDES } from "../../../src/ledger/events.js";
import { EPOCH } from "../scheduler.js";

const TRY_AGAIN = ["busy", "unavailable", "outcome_unknown", "no_reply", "not_accepted"];

/** What the workload's actors share: the items, and ways to call. They start nothing new once it has closed. */
export class Shop {
  isOpen = true;
  skus = [];
  /** Sources and their allocations, which have chores of their own. */
  familySkus = [];
  hasArchived = false;
  hasBoxOffice = false;
  #keyCount = 0;

  constructor(world) {
    const { dice } = world;
    Object.assign(this, { world, dice, items: world.mysql.created, userCount: dice.pick([3, 20, 500]) });
    // Gateways skip the counter for an owner that has plenty.
    const stock = () => (dice.chance(0.15) ? 100_000 : Math.round(dice.spread(5, 1000)));
    const dateIn = (least, most) => new Date(EPOCH + dice.whole(least, most)).toISOString();
    const items = [
      { sku: "narrow", stock: stock(), shards: 1 },
      { sku: "wide", stock: stock(), shards: dice.pick([2, 4, 16]) },
      { sku: "limited", stock: stock(), shards: dice.whole(1, 4), perUserLimit: dice.whole(1, 3) },
      { sku: "pool", stock: stock(), shards: dice.whole(1, 3), perUserLimit: dice.pick([null, 4]) },
      { sku: "pooled", stock: stock(), shards: dice.whole(1, 3), pools: ["pool"] },
      { sku: "seats", units: this.seats(dice.whole(1, 8), dice.whole(3, 9)), shards: dice.pick([1, 3]) },
      { sku: "timed", stock: stock(), shards: 2, opensAt: dateIn(0, 3000), closesAt: dateIn(4000, 20_000) },
    ];
    for (const item of items) this.addItem(item);
    const some = items.filter(() => dice.chance(0.5));
    this.skus = (some.length > 0 ? some : items).map(({ sku }) => sku);
  }

  seats(rows, places, block = "") {
    return Array.from({ length: rows * places }, (_, at) => ({
      id: `${block}s${at}`,
      row: `${block}${at % rows}`,
      place: Math.floor(at / rows),
    }));
  }

  addItem(input) {
    this.world.mysql.addItem(toNewItem(input));
  }

  pause(leastMs, mostMs) {
    return this.world.scheduler.sleep(this.dice.spread(leastMs, mostMs));
  }

  timeIn(leastMs, mostMs) {
    return new Date(this.world.scheduler.date + this.dice.whole(leastMs, mostMs)).toISOString();
  }

  /** For a keyed command. Its events give the key as their reason, and the checker counts them. */
  newKey() {
    const key = `key-${++this.#keyCount}`;
    return { idempotencyKey: key, reason: key };
  }

  /** Many users share each card. A guest's is their own, since erasing them takes their units off it. */
  cardOf(userId) {
    if (!this.hasBoxOffice) return undefined;
    return userId.startsWith("guest") ? userId : `card-${userId.at(-1)}`;
  }

  /** Now and then, the checks that staff pass over. */
  override() {
    const { dice } = this;
    return this.hasBoxOffice && dice.chance(0.1) ? OVERRIDES.filter(() => dice.chance(0.5)) : undefined;
  }

  user() {
    const user = this.dice.whole(1, this.userCount);
    // Numbers and names find their home shards in different ways.
    return user % 2 ? `${user}` : `user-${user}`;
  }

  order(more = {}) {
    const { dice } = this;
    const line = () => {
      const [sku, quantity] = [dice.pick(this.skus), dice.pick([1, 1, 1, 2, 3])];
      if (sku !== "seats" || dice.chance(0.6)) return { sku, quantity };
      return dice.chance(0.5)
        ? { sku, quantity, together: false }
        : { sku, quantity: 1, units: [`s${dice.whole(0, 2)}`] };
    };
    const order = {
      op: "reserve",
      userId: this.user(),
      key: `key-${++this.#keyCount}`,
      lines: Array.from({ length: dice.pick([1, 1, 1, 2, 3]) }, line),
      mayBe: ["unknown_unit", "pool_only"],
      override: this.override(),
      waitMs: dice.pick([0, 50, 500, 3000, 3000]),
      ...(dice.chance(0.15) ? { confirm: true } : { holdMs: Math.round(dice.spread(20, 2000)) }),
      ...more,
    };
    // A card is often known only at payment.
    return { ...order, card: order.confirm || dice.chance(0.5) ? this.cardOf(order.userId) : undefined };
  }

  /** Now and then, the first line leaves a choice. */
  withChoice(lines) {
    const { dice, skus } = this;
    if (!this.hasBoxOffice || !dice.chance(0.2)) return lines;
    return lines.with(0, { anyOf: [...new Set([dice.pick(skus), dice.pick(skus)])], quantity: dice.whole(1, 3) });
  }

  call(wish) {
    return this.dice.pick(this.world.gateways.filter(({ hasWriter }) => hasWriter || !wish.writer)).call(wish);
  }

  /** Insists on any command. `mayBe` lists the refusals that it can get besides the usual ones. */
  submit(command, mayBe = []) {
    const { kind: op, sku, queue, reason: mark } = command;
    // Its item may have been archived.
    return this.insist({ op, id: sku ?? queue, command, mark, mayBe: [...mayBe, "unknown_item"], waitMs: 3000 });
  }

  /** Insists on any command on a reservation. */
  change(id, change, mayBe = [], card = undefined) {
    const waitMs = this.dice.pick([0, 500, 3000]);
    return this.insist({ op: change.kind, id, change, mark: change.by?.reason, mayBe, card, waitMs });
  }

  /** Sends the same request to any gateway until it has a real answer, as a careful client does. Some keyed ones go twice. */
  async insist(wish) {
    for (let tries = 1; ; tries++) {
      const call = await this.call(wish);
      const isRepeated = wish.mark && this.dice.chance(0.2);
      if (!(isRepeated || TRY_AGAIN.includes(call.code)) || tries === 4 || !this.isOpen) return call;
      await this.pause(1, 200);
    }
  }
}
