import type { Engine } from "../../engine/engine.js";
import { invalidRequest } from "../../ledger/errors.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import { keyText, pairKey } from "../../ledger/tables.js";
import { MAX_UNITS_IN_A_LINE } from "../../ledger/values.js";
import { mergeLines } from "../sales/cart.js";
import type { Line } from "../sales/inputs.js";
import type { Holder } from "../sales/limits.js";
import { holdersOf, limitsOn } from "../sales/limits.js";
import { limitReached, poolOnly } from "../sales/refusals.js";
import { USER_TOTALS } from "../sales/storage/rows.js";
import { planCacheOf } from "../seats/plan-cache.js";
import { unitsRefusal } from "../seats/types.js";
import { choicesOf, countChoices, MAX_CHOICES, needsOf } from "./choices.js";
import type { Overview } from "./views.js";

// What can be said of an entry's lines before its round.

/** Throws or refuses for lines that the queue could never serve. */
export function refusalOfLines(
  { queue, items }: Overview,
  lines: readonly Line[] | null,
): RefusalOf<"pool_only"> | null {
  if (queue.grants === "turn" && lines) throw invalidRequest("lines", 'are only for a queue with grants: "hold"');
  if (queue.grants === "hold" && !lines) throw invalidRequest("lines", "must say what the user is waiting for");
  if (!lines) return null;
  if (countChoices(lines) > MAX_CHOICES)
    throw invalidRequest("lines", `may leave a choice of at most ${MAX_CHOICES} carts, with all their anyOf`);
  for (const line of choicesOf(lines).flat()) {
    if (!queue.skus.includes(line.sku)) throw invalidRequest("lines", "must name only the queue's items");
    if (items.get(line.sku)?.poolOnly) return poolOnly(line.sku);
    for (const [{ sku }, units] of needsOf(queue, [line])) {
      if (items.get(sku)?.hasUnits && units > MAX_UNITS_IN_A_LINE)
        throw invalidRequest("lines", "may have at most 1,000 named units of an item");
    }
  }
  return null;
}

/** An entry whose every choice is over a limit would only lapse when its turn came. By then a window may have passed. */
export async function refusalByTotals(
  engine: Engine,
  { queue, items }: Overview,
  holder: Holder,
  lines: readonly Line[],
): Promise<RefusalOf<"limit_reached"> | null> {
  const choices = choicesOf(lines).map((cart) =>
    [...needsOf(queue, cart)].flatMap(([{ id: itemId, sku }, units]) =>
      holdersOf(holder).flatMap((userId) => {
        const item = items.get(sku);
        return (item ? limitsOn(item, userId) : []).map((limit) => ({ itemId, userId, sku, units, limit }));
      }),
    ),
  );
  if (choices.some((limited) => limited.length === 0)) return null;
  const keys = new Map(choices.flat().map(({ itemId, userId }) => [pairKey(itemId, userId), { itemId, userId }]));
  const { found } = await engine.ports.store.read([], [{ index: USER_TOTALS, keys: [...keys.values()] }]);
  const rows = found.flatMap((each) => each.rows);
  const totals = new Map(rows.map((row) => [keyText(USER_TOTALS, row), row.units as number]));
  const refusals = choices.map((limited) => {
    for (const { itemId, userId, sku, units, limit } of limited) {
      const used = limit.windowMs ? 0 : (totals.get(keyText(USER_TOTALS, { itemId, userId })) ?? 0);
      if (used + units > limit.max) return limitReached(sku, limit, used);
    }
    return null;
  });
  return refusals.includes(null) ? null : (refusals[0] ?? null);
}

/** In a strict list, an entry for a seat that does not exist would hold up everybody. */
export async function refusalOfUnits(
  engine: Engine,
  { queue, items }: Overview,
  lines: readonly Line[],
): Promise<RefusalOf<"unknown_unit"> | null> {
  const namedOf = new Map<string, string[]>();
  for (const line of mergeLines(lines)) {
    const named = line.wishes?.flatMap(({ units }) => units ?? []) ?? [];
    if (named.length === 0) continue;
    const seated = [...needsOf(queue, [line]).keys()].filter(({ sku }) => items.get(sku)?.hasUnits);
    if (seated.length === 0) return unitsRefusal("unknown_unit", line.sku, named);
    for (const { sku } of seated) namedOf.set(sku, [...(namedOf.get(sku) ?? []), ...named]);
  }
  for (const [sku, named] of namedOf) {
    engine.catalog.forget(sku);
    const item = (await engine.catalog.settingsOf([sku])).get(sku);
    if (!item) continue;
    if (item.secret || new Set(named).size < named.length)
      throw invalidRequest("lines", "may name a unit only once, and no secret one");
    const plan = await planCacheOf(engine).of(item);
    const unknown = named.filter((id) => plan.ordinalOf(id) === undefined);
    if (unknown.length > 0) return unitsRefusal("unknown_unit", sku, unknown);
  }
  return null;
}
