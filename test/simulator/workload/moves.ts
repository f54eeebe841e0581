import { byOf } from "../../../src/ledger/events.js";

/** Moves the named seats, or else a few units. */
export function moveSome(shop, sku, to, units = null) {
  const [key, quantity] = [shop.newKey(), units?.length ?? shop.dice.whole(1, 6)];
  const move = { kind: "move", sku, also: [to], quantity, units, ...key, by: byOf(key) };
  return shop.submit(move, ["insufficient_stock", "unknown_unit"]);
}
