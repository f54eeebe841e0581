import { Books, stockIn } from "./books.js";
import { describe, takesStock, unitsOf } from "./case-file.js";

const totalOf = (sku, userId) => `user ${userId}'s total for ${sku}`;

const holdersOf = ({ userId, alias, storedIdentities }) => [alias ?? userId, ...(storedIdentities ?? [])];

/** Gives an item's stock at the start, worked back from its stock now. */
function firstStocksIn(feed) {
  const growth = new Map();
  for (const effect of feed.flatMap(({ effects }) => effects))
    growth.set(effect.sku, (growth.get(effect.sku) ?? 0) + stockIn(effect));
  return ({ sku, stock }) => stock - (growth.get(sku) ?? 0);
}

export function* noOversell({ ledger, movesOf, feed }) {
  const firstStockOf = firstStocksIn(feed);
  const reserved = new Map();
  const add = (name, units) => reserved.set(name, (reserved.get(name) ?? 0) + units);
  for (const row of ledger.reservations) {
    const { status, lines } = row;
    for (const { sku, quantity, refunded = 0, transferred = 0 } of lines) {
      add(`${status} ${sku}`, quantity - refunded - transferred);
      if (takesStock(status)) for (const holder of holdersOf(row)) add(totalOf(sku, holder), quantity - refunded);
    }
  }
  const inRows = (name) => reserved.get(name) ?? 0;

  for (const { sku, stock, available, held, sold } of ledger.items) {
    if (available + held + sold !== stock || Math.min(available, held, sold) < 0) {
      yield `${sku} has a stock of ${stock}, but ${available} available, ${held} held and ${sold} sold`;
    }
    const [heldInRows, soldInRows] = [inRows(`held ${sku}`), inRows(`confirmed ${sku}`)];
    if (held !== heldInRows || sold !== soldInRows) {
      yield `${sku} counts ${held} held and ${sold} sold, but its reservations have ${heldInRows} and ${soldInRows}`;
    }

    // Within one millisecond the order is unknown, so the benefit of the doubt puts returns first.
    const isTaking = ({ units }) => Number(units < 0);
    const moves = (movesOf.get(sku) ?? []).toSorted((a, b) => a.at - b.at || isTaking(a) - isTaking(b));
    let left = firstStockOf({ sku, stock });
    for (const { units, at } of moves) {
      left += units;
      if (left < 0) yield `${sku} was oversold by ${-left} at ${new Date(at).toISOString()}`;
    }
    if (left !== available) yield `${sku} has ${available} available, but its events leave ${left}`;
  }

  // An archived item's totals may be deleted at any time.
  const archived = new Set(feed.flatMap(({ type, sku }) => (type === "item.archived" ? sku : [])));
  const stored = new Map(ledger.totals.map(({ sku, userId, units }) => [totalOf(sku, userId), units]));
  const owed = ledger.reservations.flatMap((row) =>
    row.lines.flatMap(({ sku }) => holdersOf(row).map((userId) => ({ sku, userId }))),
  );
  const names = [...ledger.totals, ...owed].flatMap(({ sku, userId }) =>
    archived.has(sku) ? [] : totalOf(sku, userId),
  );
  for (const name of new Set(names)) {
    const units = stored.get(name) ?? 0;
    if (units !== inRows(name)) yield `${name} is ${units}, but their reservations have ${inRows(name)}`;
  }
}

/** Stock changes only as the feed says, and a count leaves its figure at the count, or short of it by the rest. */
export function* stockFollowsFeed({ ledger, feed }) {
  const books = new Books(ledger.items);
  for (const event of feed) {
    books.follow(event);
    const { set } = event.data;
    if (!set || set.asOf) continue;
    const shelf = ledger.items
      .filter(({ sku, source }) => (source?.sku ?? sku) === event.sku)
      .map(({ sku }) => books.get(sku));
    const reached = shelf.reduce(
      (sum, item) => sum + stockIn(item) - ("unsold" in set ? item.sold : 0) - item.short,
      0,
    );
    if (reached !== (set.unsold ?? set.stock))
      yield `${event.sku} was counted as ${JSON.stringify(set)}, but had ${reached}`;
  }
  for (const { sku, stock, short, available } of ledger.items) {
    const booked = books.get(sku);
    if (stock !== stockIn(booked) || short !== booked.short)
      yield `${sku} has a stock of ${stock} and is ${short} short, but its events leave ${stockIn(booked)} and ${booked.short}`;
    if (short > 0 && available > 0) yield `${sku} is short, and yet has units available`;
  }
}

/** The least that can have been available: units count as gone from their earliest time, and back from their latest. */
function lowestLevels(stock, moves) {
  const steps = moves.map(({ at, seenAt, units }) => ({ from: units < 0 ? at : seenAt, units }));
  let level = stock;
  steps.sort((a, b) => a.from - b.from || a.units - b.units);
  const levels = steps.map(({ from, units }) => {
    level += units;
    return { from, level };
  });
  return [{ from: 0, level: stock }, ...levels];
}

export function* noFalseSoldOut({ calls, ledger, movesOf, eventsOf, feed }) {
  const firstStockOf = firstStocksIn(feed);
  const levelsOf = new Map(
    ledger.items.map((item) => [item.sku, lowestLevels(firstStockOf(item), movesOf.get(item.sku) ?? [])]),
  );
  for (const call of calls.filter(({ code }) => code === "sold_out")) {
    const levels = levelsOf.get(call.sku) ?? [];
    const during = levels.filter(
      ({ from }, index) => from <= call.endedAt && (levels[index + 1]?.from ?? Infinity) >= call.startedAt,
    );
    const least = during.reduce((low, { level }) => Math.min(low, level), Infinity);
    // A revival asks for the cart with which the hold expired.
    const carts = call.lines ? [call] : eventsOf.get(call.id).filter(({ status }) => status === "expired");
    const wanted = Math.max(...carts.map(({ lines }) => unitsOf(lines, call.sku)));
    if (least >= wanted)
      yield `${describe(call)} was sold_out for ${wanted} of ${call.sku}, which had ${least} or more`;
  }
}
