import { groupBy } from "./case-file.js";

/** Each queue counts the entries that it has, and an entry that has been granted a hold lasts no longer than that. */
export function* talliesMatch({ ledger, rows }) {
  const entriesOf = groupBy(ledger.entries, ({ queue }) => queue);
  for (const { name, grants, tally } of ledger.queues) {
    const entries = entriesOf.get(name) ?? [];
    entriesOf.delete(name);
    const waiting = entries.filter(({ state }) => state === "waiting");
    const byCart = Object.fromEntries(Object.entries(tally.carts).map(([number, cart]) => [number, cart.waiting]));
    yield* differences(name, "state", tally.counts, entries);
    yield* differences(name, "bucket", tally.buckets, waiting);
    if (grants === "hold") yield* differences(name, "cart", byCart, waiting);
    for (const { state, userId, reservationId } of entries) {
      if (state === "granted" && reservationId && rows.get(reservationId)?.status !== "held")
        yield `${reservationId} is no hold, but ${userId} has it as a grant in ${name}`;
    }
  }
  for (const name of entriesOf.keys()) yield `${name} is gone, but has entries`;
}

function* differences(name, field, tallied, entries) {
  const groups = groupBy(entries, (entry) => String(entry[field]));
  for (const value of new Set([...Object.keys(tallied), ...groups.keys()])) {
    const [said, found] = [tallied[value] ?? 0, groups.get(value)?.length ?? 0];
    if (said !== found) yield `${name} counts ${said} entries with the ${field} ${value}, but has ${found}`;
  }
}
