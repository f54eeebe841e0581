import { measure } from "./measure.mjs";

/** The holds that are open at any time, so that a payment seldom meets the hold just made. */
export const UNPAID = 5000;

/** Adds a new hold to the open ones, and takes a random earlier one out. */
export function swapIn(unpaid, id) {
  const place = Math.floor(Math.random() * unpaid.length);
  const earlier = unpaid[place];
  unpaid[place] = id;
  return earlier;
}

/** Times purchases: a hold, and then the payment of a random earlier one. `hold` returns the id that `pay` takes. */
export const measurePurchases = ({ unpaid, hold, pay }, load) =>
  measure(async (index) => pay(swapIn(unpaid, await hold(index))), load);
