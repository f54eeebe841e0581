import { cartIn } from "./books.js";
import { groupBy, keyOf } from "./case-file.js";

/** What each user, or each card, has taken of each item and not given back. */
class Takes extends Map {
  /** Negative units go back, the reservation's latest first. Returns all the holder's takes of the item. */
  add(name, { id, at, units }) {
    const takes = this.get(name) ?? this.set(name, []).get(name);
    if (units > 0) takes.push({ id, at, units });
    let owed = -units;
    for (const take of owed > 0 ? takes.toReversed().filter((each) => each.id === id) : []) {
      const back = Math.min(owed, take.units);
      take.units -= back;
      owed -= back;
    }
    return takes;
  }
}

/** No event shows a card, so it is taken from the call that caused the event. */
function cardGivenFor({ type, reservationId, data }, { rows, reservesByKey, changesById }) {
  const among = (id, op, test = () => true) => changesById.get(id)?.find((call) => call.op === op && test(call));
  if (type === "reservation.received")
    return among(data.transferredFrom, "transfer", ({ mark }) => mark === data.reason)?.card;
  if (data.previousStatus === null)
    return rows.has(reservationId) && reservesByKey.get(keyOf(rows.get(reservationId)))?.[0].card;
  return type === "reservation.confirmed" && among(reservationId, "confirm")?.card;
}

/** Plays the feed again. Units that were given away go on counting for the giver, and only an override excuses any. */
export function* noLimitPassed(file) {
  const { items } = file.ledger;
  const limitsOf = new Map(
    items.map(({ sku, perUserLimit: max, limits = [] }) => [
      sku,
      max === null ? limits : [{ by: "user", max }, ...limits],
    ]),
  );
  const [takes, reservations] = [new Takes(), new Map()];
  for (const event of file.feed.filter(({ type }) => type.startsWith("reservation."))) {
    const { type, reservationId: id, at, data, effects } = event;
    const own = reservations.get(id) ?? reservations.set(id, { gains: [] }).get(id);
    const gains =
      type === "reservation.received"
        ? cartIn(data)
        : effects.map(({ sku, held, sold }) => ({ sku, quantity: held + sold }));
    own.gains.push(...gains);
    const newCard = !own.card && cardGivenFor(event, file);
    own.card ||= newCard;
    const isForced = data.override?.includes("limits");
    own.wasForced ||= isForced;
    // A hold that was forced may be paid for, and revived.
    const isExcused = isForced || (own.wasForced && data.previousStatus !== data.status);

    for (const [by, holder, lines] of [
      ["user", file.rows.get(id)?.userId ?? data.userId, gains],
      ["card", own.card, newCard ? own.gains : gains],
    ]) {
      for (const [sku, same] of groupBy(lines, (line) => line.sku)) {
        const limits = limitsOf.get(sku).filter((limit) => limit.by === by);
        if (limits.length === 0 || !holder) continue;
        const units = same.reduce((sum, { quantity }) => sum + quantity, 0);
        const all = takes.add(`${by} ${holder} ${sku}`, { id, at, units });
        for (const { max, windowMs = Infinity } of units > 0 && !isExcused ? limits : []) {
          const used = all.reduce((sum, take) => sum + (take.at > at - windowMs ? take.units : 0), 0);
          if (used > max) yield `${id} left the ${by} ${holder} with ${used} of ${sku}, over its limit of ${max}`;
        }
      }
    }
  }
}
