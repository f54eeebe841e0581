import { takesStock } from "./case-file.js";

const namesIn = (lines = []) => lines.flatMap(({ sku, units = [] }) => units.map((unit) => `${sku} ${unit}`));

/** By the feed, no seat ever had two owners, and each line of an item with seats has as many as it counts. */
export function* oneOwnerEach({ ledger }) {
  const owners = new Map();
  const seated = new Set(ledger.items.filter(({ unitCount }) => unitCount).map(({ sku }) => sku));
  for (const { type, reservationId, data } of ledger.feed) {
    if (!type.startsWith("reservation.")) continue;
    if (takesStock(data.previousStatus))
      for (const name of namesIn(data.previousLines ?? data.lines)) owners.delete(name);
    for (const { sku, quantity, units } of data.lines) {
      if (seated.has(sku) && units?.length !== quantity)
        yield `${reservationId} has ${quantity} of ${sku}, as [${units}]`;
    }
    for (const name of takesStock(data.status) ? namesIn(data.lines) : []) {
      if (owners.has(name)) yield `${name} went to ${reservationId} while ${owners.get(name)} had it`;
      owners.set(name, reservationId);
    }
  }
  const stored = new Map(ledger.owners.map(({ sku, unit, reservationId }) => [`${sku} ${unit}`, reservationId]));
  for (const name of new Set([...owners.keys(), ...stored.keys()])) {
    if (owners.get(name) !== stored.get(name))
      yield `${name} is stored as ${stored.get(name)}'s, but went to ${owners.get(name)}`;
  }
}
