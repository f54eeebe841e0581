import { Books, settingsAfter, whyNotOnSale } from "./books.js";
import { describe, groupBy } from "./case-file.js";

export function* onlyWhileOnSale(file) {
  yield* takenWhileOnSale(file);
  yield* refusedWhileNotOnSale(file);
}

function* takenWhileOnSale({ ledger, feed }) {
  const books = new Books(ledger.items);
  for (const event of feed) {
    const { reservationId, at, data, effects } = event;
    for (const { sku } of effects.filter(({ available }) => reservationId && available < 0)) {
      const { settings, short } = books.get(sku);
      // A late payer chose while the sale was open, so its times do not apply.
      const isLatePayment = data.previousStatus === "expired" && data.status === "confirmed";
      const why = whyNotOnSale(settings, at, isLatePayment ? ["times"] : data.override);
      if (why || short > 0) yield `${reservationId} took units of ${sku}, which was ${why ?? "short"}`;
    }
    books.follow(event);
  }
}

/** A change of settings counts from its earliest time, and what it replaces until its latest. */
function* refusedWhileNotOnSale({ calls, feed }) {
  const eventsBySku = groupBy(feed, ({ sku }) => sku);
  for (const call of calls.filter(({ code }) => ["paused", "not_open", "closed"].includes(code))) {
    const events = eventsBySku.get(call.sku) ?? [];
    let settings = {};
    const wasSo = events.some((event, index) => {
      settings = settingsAfter(settings, event);
      const from = Math.max(event.at, call.startedAt);
      const to = Math.min(events[index + 1]?.seenAt ?? Infinity, call.endedAt);
      return from <= to && [from, to].some((at) => whyNotOnSale(settings, at, call.override) === call.code);
    });
    if (!wasSo) yield `${describe(call)} was wrongly told that ${call.sku} is ${call.code}`;
  }
}
