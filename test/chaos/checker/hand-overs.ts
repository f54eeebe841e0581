import { groupBy } from "./case-file.js";

const isHandOver = ({ type, data }) =>
  ["reservation.exchanged", "reservation.transferred"].includes(type) || data.movedTo !== undefined;

/** For an event that is one half of a hand-over, what its other half has to agree on. */
function termsOf({ type, sku, reservationId, data }) {
  const cart = () => data.lines.map(({ sku, quantity, units }) => [sku, quantity, units]);
  if (type === "reservation.transferred") return [reservationId, data.receivedId, cart()];
  if (type === "reservation.received") return [data.transferredFrom, reservationId, cart()];
  if (data.movedTo) return [sku, data.movedTo, -data.delta, data.removed];
  return data.movedFrom ? [data.movedFrom, sku, data.delta, data.added] : null;
}

/**
 * Units that are moved, exchanged or transferred leave and arrive in one commit, which frees no more than its events say.
 * Only the simulator knows what each commit has `freed`.
 */
export function* neverFreeBetween({ feed }) {
  for (const events of groupBy(feed, ({ batch }) => batch).values()) {
    const halves = events.map(termsOf).filter(Boolean);
    for (const [terms, { length }] of groupBy(halves, JSON.stringify)) {
      if (length % 2 === 1) yield `a commit has only one half of the hand-over ${terms}`;
    }
    const { freed, type, reservationId, sku: from } = events.find(isHandOver) ?? {};
    if (!freed) continue;
    const effects = groupBy(
      events.flatMap((event) => event.effects),
      ({ sku }) => sku,
    );
    for (const sku of new Set([...freed.keys(), ...effects.keys()])) {
      const [found, said] = [
        freed.get(sku) ?? 0,
        (effects.get(sku) ?? []).reduce((sum, { available }) => sum + available, 0),
      ];
      if (found !== said) yield `${reservationId ?? from}: its ${type} freed ${found} of ${sku}, and not ${said}`;
    }
  }
}

/** Once all is calm, an allocation has no free units if it has closed, or if its source is short. */
export function* allocationsGoBack({ ledger: { items, isSettled, readAt } }) {
  for (const { sku, source, closesAt, available } of isSettled ? items : []) {
    const isDue = source && (Date.parse(closesAt) <= readAt || items.find((item) => item.sku === source.sku).short > 0);
    if (isDue && available > 0) yield `${sku} has not given ${available} units back to ${source.sku}`;
  }
}
