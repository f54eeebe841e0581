/** Follows the feed to its present end. */
export async function readFeed(gateway, after?, limit = 1000) {
  const events = [];
  for (let page = { next: after }; ; ) {
    page = await gateway.events.list({ after: page.next, limit });
    if (page.events.length === 0) return { events, next: page.next };
    events.push(...page.events);
  }
}

/** Every item's settings and figures by sku, worked out from events alone, as the docs tell a shop to. */
export function booksFrom(events) {
  const items = {};
  const figureOf = (status) => ({ held: "held", confirmed: "sold" })[status] ?? "available";
  for (const { type, sku, data } of events) {
    if (type === "item.created") {
      const { shardStock: _, ...item } = data;
      items[sku] = item;
    } else if (type === "item.updated") {
      Object.assign(items[sku], data.changes);
    } else if (type === "item.adjusted") {
      items[sku].stock += data.delta;
      items[sku].available += data.delta;
    } else {
      const isRefund = type === "reservation.refunded";
      const from = figureOf(data.previousStatus);
      if (isRefund && from !== "sold") continue;
      for (const line of data.lines) {
        for (const item of [line.sku, ...items[line.sku].pools].map((each) => items[each])) {
          item[from] -= line.quantity;
          if (isRefund && !data.restock) item.stock -= line.quantity;
          else item[isRefund ? "available" : figureOf(data.status)] += line.quantity;
        }
      }
    }
  }
  return items;
}
