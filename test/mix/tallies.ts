import { isDeepStrictEqual } from "node:util";
import { cardOf } from "./choices.js";

const hasUnits = (status) => ["held", "confirmed"].includes(status);
const quantitiesOf = (lines) =>
  Object.fromEntries(lines.filter(({ quantity }) => quantity > 0).map(({ sku, quantity }) => [sku, quantity]));

/** Keeps what the cart has, and what of it counts towards limits. `now` and `before` are the event's units by item. */
export function tally(cart, what, { data }, now, before) {
  const add = (units, sign) => {
    for (const [item, count] of units)
      cart.counted.set(item, Math.max(0, (cart.counted.get(item) ?? 0) + sign * count));
  };
  const isReplaced = what === "amended" || what === "exchanged";
  const isTaken = hasUnits(data.status) && !hasUnits(cart.status);
  cart.isOverridden ||= data.override?.includes("limits");
  if (!hasUnits(data.status)) cart.counted.clear();
  if (isTaken || isReplaced) {
    add(now, 1);
    add(before, -1);
    cart.left = quantitiesOf(data.lines);
    return [...now.keys()].filter((item) => now.get(item) > (before.get(item) ?? 0));
  }
  // A cancelled share stops counting for the units that were given away too, of which the event says nothing.
  if (data.shares) for (const item of now.keys()) cart.counted.delete(item);
  else if (what === "refunded") add(now, -1);
  if (what === "refunded" || what === "transferred") {
    for (const { sku, quantity } of data.lines) cart.left[sku] -= quantity;
    for (const sku of Object.keys(cart.left)) if (cart.left[sku] === 0) delete cart.left[sku];
  }
  return [];
}

/** Why the event makes or loses units, if it does. `last` is the event before it. */
export function lapseInConservation({ type, sku, reservationId, data }, last, cart) {
  if (last?.data.movedTo || data.movedFrom) {
    const isPair = last.data.movedTo === sku && data.movedFrom === last.sku && data.delta === -last.data.delta;
    if (!isPair || !isDeepStrictEqual(data.added, last.data.removed)) return "is not the other half of a move";
  }
  if (last?.type === "reservation.transferred" || type === "reservation.received") {
    const unitsOf = ({ lines, pools }) => [lines.map(({ sku, quantity, units }) => [sku, quantity, units]), pools];
    if (last.data.receivedId !== reservationId || !isDeepStrictEqual(unitsOf(data), unitsOf(last.data)))
      return "does not receive what was given";
  }
  if (type === "reservation.transferred" && data.lines.some(({ sku, quantity }) => !(quantity <= cart.left[sku])))
    return "gives more than the sale has";
  if (data.previousLines && !isDeepStrictEqual(quantitiesOf(data.previousLines), cart.left))
    return "gives back other units than the cart had";
  return null;
}

/**
 * The first of the limits that the cart's user or card is over. It leaves out what the feed cannot vouch for: a hold may
 * lack a card, and units that were added to an older cart may or may not be within a window.
 */
export function limitPassed(limits, item, cart, carts, at) {
  return limits.find(({ by, max, windowMs = Infinity }) => {
    const isSameHolder = ({ userId, status }) =>
      by === "user" ? userId === cart.userId : status === "confirmed" && cardOf(userId) === cardOf(cart.userId);
    const counting = carts.filter(
      (each) => isSameHolder(each) && !each.isOverridden && Date.parse(at) - Date.parse(each.createdAt) < windowMs,
    );
    return counting.includes(cart) && counting.reduce((sum, { counted }) => sum + (counted.get(item) ?? 0), 0) > max;
  });
}
