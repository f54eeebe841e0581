import { describe, unitsOf } from "./case-file.js";

export function* noOversell({ ledger, movesOf }) {
  const reserved = new Map();
  const add = (name, units) => reserved.set(name, (reserved.get(name) ?? 0) + units);
  for (const { status, userId, lines } of ledger.reservations) {
    for (const { sku, quantity } of lines) {
      add(`${status} ${sku}`, quantity);
      add(`${status} ${sku} ${userId}`, quantity);
    }
  }
  const inRows = (name) => reserved.get(name) ?? 0;

  for (const { sku, stock, perUserLimit, available, held, sold } of ledger.items) {
    if (available + held + sold !== stock || Math.min(available, held, sold) < 0) {
      yield `${sku} has a stock of ${stock}, but ${available} available, ${held} held and ${sold} sold`;
    }
    const [heldInRows, soldInRows] = [inRows(`held ${sku}`), inRows(`confirmed ${sku}`)];
    if (held !== heldInRows || sold !== soldInRows) {
      yield `${sku} counts ${held} held and ${sold} sold, but its reservations have ${heldInRows} and ${soldInRows}`;
    }

    // Within one millisecond the order is unknown, so the benefit of the doubt puts returns first.
    const moves = (movesOf.get(sku) ?? []).toSorted((a, b) => a.at - b.at || b.units - a.units);
    const ofUser = new Map();
    let left = stock;
    for (const { userId, units, at } of moves) {
      left += units;
      if (left < 0) yield `${sku} was oversold by ${-left} at ${new Date(at).toISOString()}`;
      if (perUserLimit === null) continue;
      ofUser.set(userId, (ofUser.get(userId) ?? 0) - units);
      if (ofUser.get(userId) > perUserLimit) yield `user ${userId} had ${ofUser.get(userId)} of ${sku}, over its limit`;
    }
    if (left !== available) yield `${sku} has ${available} available, but its events leave ${left}`;
  }
  for (const { sku, userId, units } of ledger.totals) {
    const live = inRows(`held ${sku} ${userId}`) + inRows(`confirmed ${sku} ${userId}`);
    if (units !== live) yield `user ${userId} has a total of ${units} for ${sku}, but reservations of ${live}`;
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

export function* noFalseSoldOut({ calls, ledger, movesOf }) {
  const levelsOf = new Map(ledger.items.map(({ sku, stock }) => [sku, lowestLevels(stock, movesOf.get(sku) ?? [])]));
  for (const call of calls.filter(({ code }) => code === "sold_out")) {
    const levels = levelsOf.get(call.sku) ?? [];
    const during = levels.filter(
      ({ from }, index) => from <= call.endedAt && (levels[index + 1]?.from ?? Infinity) >= call.startedAt,
    );
    const least = during.reduce((low, { level }) => Math.min(low, level), Infinity);
    const wanted = unitsOf(call.lines, call.sku);
    if (least >= wanted)
      yield `${describe(call)} was sold_out for ${wanted} of ${call.sku}, which had ${least} or more`;
  }
}
