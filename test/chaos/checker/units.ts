import { withPoolsOf } from "./books.js";
import { takesStock } from "./case-file.js";

/** By the feed, no seat ever had two owners, and each line of an item with seats has as many as it counts. */
export function* oneOwnerEach({ ledger }) {
  const owners = new Map();
  const seated = new Set(ledger.items.filter(({ unitCount }) => unitCount).map(({ sku }) => sku));
  const withPools = withPoolsOf(ledger.items);
  const seatedIn = (lines) => withPools(lines).filter(({ sku }) => seated.has(sku));
  const namesIn = (lines = []) =>
    seatedIn(lines).flatMap(({ sku, units = [] }) => units.map((unit) => `${sku} ${unit}`));
  const gone = new Set();
  for (const { type, sku, reservationId, data } of ledger.feed) {
    if (type === "item.adjusted") {
      for (const name of namesIn([{ sku, units: data.removed }])) {
        if (owners.has(name)) yield `${name} was removed while ${owners.get(name)} had it`;
        gone.add(name);
      }
      for (const name of namesIn([{ sku, units: data.added }])) gone.delete(name);
    } else if (type === "reservation.refunded" && data.previousStatus === "confirmed") {
      for (const name of namesIn(data.lines)) {
        if (owners.get(name) !== reservationId) yield `${name} was refunded to ${reservationId}, which did not have it`;
        owners.delete(name);
        if (!data.restock) gone.add(name);
      }
    }
    if (!type.startsWith("reservation.") || type === "reservation.refunded") continue;
    if (takesStock(data.previousStatus))
      for (const name of namesIn(data.previousLines ?? data.lines)) owners.delete(name);
    for (const { sku, quantity, refunded, transferred = 0, units } of seatedIn(data.lines)) {
      if (units?.length !== quantity - refunded - transferred)
        yield `${reservationId} has ${quantity} of ${sku}, as [${units}]`;
    }
    for (const name of takesStock(data.status) ? namesIn(data.lines) : []) {
      if (owners.has(name)) yield `${name} went to ${reservationId} while ${owners.get(name)} had it`;
      if (gone.has(name)) yield `${name} went to ${reservationId} after it had left the stock`;
      owners.set(name, reservationId);
    }
  }
  const stored = new Set(ledger.owned.map(({ sku, unit }) => `${sku} ${unit}`));
  for (const [name, id] of owners) if (!stored.delete(name)) yield `${name} is stored as nobody's, but went to ${id}`;
  for (const name of stored) yield `${name} is stored as owned, but went to nobody`;
  const listed = new Set();
  for (const { id, status, lines, storedLines = lines } of ledger.reservations) {
    for (const name of takesStock(status) ? namesIn(storedLines) : []) {
      listed.add(name);
      if (owners.get(name) !== id) yield `${name} is stored as ${id}'s, but went to ${owners.get(name)}`;
    }
  }
  for (const [name, id] of owners) if (!listed.has(name)) yield `${name} went to ${id}, whose lines lack it`;
}
