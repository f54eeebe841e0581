const figureOf = (status) => ({ held: "held", confirmed: "sold" })[status] ?? "available";

/** The events that replace a cart, and the figure that its units are in. */
export const REPLACES = { "reservation.amended": "held", "reservation.exchanged": "sold" };

/** The line's part of a pool. */
export function lineBehind(line, { sku, each }) {
  const { quantity, refunded = 0, transferred = 0, through = line.sku } = line;
  return {
    ...line,
    sku,
    through,
    quantity: quantity * each,
    refunded: refunded * each,
    transferred: transferred * each,
  };
}

/** Gives a function that adds, after each line, one for every path to a pool behind it. */
export function withPoolsOf(items) {
  const poolsOf = new Map(items.map(({ sku, pools }) => [sku, pools]));
  const withPools = (lines) =>
    lines?.flatMap((line) => [line, ...withPools((poolsOf.get(line.sku) ?? []).map((pool) => lineBehind(line, pool)))]);
  return withPools;
}

/** An event's lines, and what it says that they take of their pools. `pools.ts` judges that. */
export const cartIn = ({ lines, pools = [] }) => [...lines, ...pools.map((pool) => ({ ...pool, through: true }))];

export const previousCartIn = ({ previousLines: lines, previousPools: pools }) => cartIn({ lines, pools });

/** Lines and the pools behind them, each moved from one figure to another. Units that go to no figure leave the stock. */
function movesIn({ type, sku, data }) {
  const move = (cart, from, to) => cart.map(({ sku, quantity }) => ({ sku, quantity, from, to }));
  if (type === "item.adjusted") return [{ sku, quantity: data.delta, from: null, to: "available" }];
  if (!type.startsWith("reservation.")) return [];
  if (REPLACES[type])
    return [
      ...move(previousCartIn(data), REPLACES[type], "available"),
      ...move(cartIn(data), "available", REPLACES[type]),
    ];
  const [from, to] = [figureOf(data.previousStatus), figureOf(data.status)];
  if (type === "reservation.refunded")
    return from === "sold" ? move(cartIn(data), from, data.restock ? "available" : null) : [];
  return from === to ? [] : move(cartIn(data), from, to);
}

/** The feed, with what each event adds to each item's figures as its `effects`. */
export function withEffects({ feed }) {
  return feed.map((event) => {
    const effects = new Map();
    for (const { sku, quantity, from, to } of movesIn(event)) {
      if (!effects.has(sku)) effects.set(sku, { sku, available: 0, held: 0, sold: 0 });
      if (from) effects.get(sku)[from] -= quantity;
      if (to) effects.get(sku)[to] += quantity;
    }
    return { ...event, effects: [...effects.values()] };
  });
}

export const stockIn = ({ available, held, sold }) => available + held + sold;

/** An item's settings after one of its events. */
export function settingsAfter(settings, { type, data }) {
  if (type === "item.created") return { paused: data.paused, opensAt: data.opensAt, closesAt: data.closesAt };
  if (type === "item.updated") return { ...settings, ...data.changes };
  if (type === "item.reopened") return { ...settings, hasEnded: false };
  return type === "item.cancelled" || type === "item.archived" ? { ...settings, hasEnded: true } : settings;
}

export function whyNotOnSale({ hasEnded, paused, opensAt, closesAt }, at, override = []) {
  if (hasEnded) return "closed";
  if (paused && !override.includes("pause")) return "paused";
  if (override.includes("times")) return null;
  if (at < Date.parse(opensAt)) return "not_open";
  return at >= Date.parse(closesAt) ? "closed" : null;
}

/**
 * Every item's figures and settings, by sku, as far as the feed has been followed. Rounds that share a lock are in the
 * feed in their order, so these are exact for an event whose round had all of the item's shards.
 */
export class Books extends Map {
  constructor(items) {
    super(items.map(({ sku }) => [sku, { available: 0, held: 0, sold: 0, short: 0, settings: {} }]));
  }

  follow(event) {
    const { type, sku, data, effects } = event;
    for (const { sku, ...figures } of effects) for (const name in figures) this.get(sku)[name] += figures[name];
    if (!type.startsWith("item.")) return;
    const item = this.get(sku);
    item.settings = settingsAfter(item.settings, event);
    if (type === "item.created") item.available = data.stock;
    item.short = type === "item.archived" ? 0 : (data.short ?? item.short);
  }
}
