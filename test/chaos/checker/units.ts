import { withPoolsOf } from "./books.js";
import { takesStock } from "./case-file.js";

/** By the feed, no seat ever had two owners, and each line of an item with seats has as many as it counts. */
export function* oneOwnerEach({ ledger }) {
  const owners = new Map();
  const seated = new Set(ledger.items.filter(({ unitCount }) => unitCount).map(({ sku }) => sku));
  const withPools = withPoolsOf(ledger.items);
  const sources = new Map(ledger.items.map(({ sku, source }) => [sku, source?.sku ?? sku]));
  // An item and its allocations have the same seats.
  const nameOf = (sku, unit) => `${sources.get(sku)} ${unit}`;
  // A season that has lost a night no longer lists it among its pools.
  const seatedIn = ({ lines, pools = [] }) =>
    withPools(lines).filter(
      ({ sku, through }) => seated.has(sku) && (!through || pools.some((pool) => pool.sku === sku)),
    );
  const namesOf = (lines) =>
    lines.flatMap(({ sku, units = [] }) => (seated.has(sku) ? units.map((unit) => nameOf(sku, unit)) : []));
  const namesIn = (cart) => namesOf(seatedIn(cart));
  const [gone, takenAs] = [new Set(), new Map()];
  for (const { type, sku, reservationId, data } of ledger.feed) {
    if (type === "item.adjusted") {
      for (const name of namesOf([{ sku, units: data.removed }])) {
        if (owners.has(name)) yield `${name} was removed while ${owners.get(name)} had it`;
        gone.add(name);
      }
      for (const name of namesOf([{ sku, units: data.added }])) {
        if (owners.has(name)) yield `${name} was added while ${owners.get(name)} had it`;
        gone.delete(name);
      }
    } else if (data.shares) {
      for (const [name, { sku, through }] of takenAs) {
        if (owners.get(name) === reservationId && sku === data.cancelled && through === data.shares[0].sku)
          owners.delete(name);
      }
    } else if (type === "reservation.refunded" && data.previousStatus === "confirmed") {
      for (const name of namesIn(data)) {
        if (owners.get(name) !== reservationId) yield `${name} was refunded to ${reservationId}, which did not have it`;
        owners.delete(name);
        if (!data.restock) gone.add(name);
      }
    }
    if (!type.startsWith("reservation.") || type === "reservation.refunded") continue;
    const before = data.previousLines ? { lines: data.previousLines, pools: data.previousPools } : data;
    if (takesStock(data.previousStatus)) for (const name of namesIn(before)) owners.delete(name);
    for (const line of seatedIn(data)) {
      const { sku, quantity, refunded, transferred = 0, units } = line;
      if (takesStock(data.status)) for (const name of namesOf([line])) takenAs.set(name, line);
      if (units?.length !== quantity - refunded - transferred)
        yield `${reservationId} has ${quantity} of ${sku}, as [${units}]`;
    }
    for (const name of takesStock(data.status) ? namesIn(data) : []) {
      if (owners.has(name)) yield `${name} went to ${reservationId} while ${owners.get(name)} had it`;
      if (gone.has(name)) yield `${name} went to ${reservationId} after it had left the stock`;
      owners.set(name, reservationId);
    }
  }
  const stored = new Set(ledger.owned.map(({ sku, unit }) => nameOf(sku, unit)));
  for (const [name, id] of owners) if (!stored.delete(name)) yield `${name} is stored as nobody's, but went to ${id}`;
  for (const name of stored) yield `${name} is stored as owned, but went to nobody`;
  const listed = new Set();
  for (const { id, status, lines } of ledger.reservations) {
    for (const name of takesStock(status) ? namesOf(lines) : []) {
      listed.add(name);
      if (owners.get(name) !== id) yield `${name} is stored as ${id}'s, but went to ${owners.get(name)}`;
    }
  }
  for (const [name, id] of owners) if (!listed.has(name)) yield `${name} went to ${id}, whose lines lack it`;
}
