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
  const claimsOf = (lines, pools = []) =>
    [...lines, ...pools].filter(({ archived }) => !archived).map(({ sku, quantity }) => [items[sku], quantity]);
  for (const { type, sku, data } of events) {
    if (type === "item.created") {
      const { shardStock: _, ...item } = data;
      items[sku] = item;
    } else if (type === "item.updated") {
      Object.assign(items[sku], data.changes);
    } else if (type === "item.adjusted") {
      items[sku].stock += data.delta;
      items[sku].available += data.delta;
      items[sku].short = data.short ?? items[sku].short;
    } else if (type === "reservation.amended" || type === "reservation.exchanged") {
      for (const [lines, pools, sign] of [
        [data.previousLines, data.previousPools, -1],
        [data.lines, data.pools, 1],
      ]) {
        for (const [item, quantity] of claimsOf(lines, pools)) {
          item[figureOf(data.status)] += sign * quantity;
          item.available -= sign * quantity;
        }
      }
    } else if (type.startsWith("reservation.")) {
      const isRefund = type === "reservation.refunded";
      const from = figureOf(data.previousStatus);
      if (isRefund && from !== "sold") continue;
      for (const [item, quantity] of claimsOf(data.lines, data.pools)) {
        item[from] -= quantity;
        if (isRefund && !data.restock) item.stock -= quantity;
        else item[isRefund ? "available" : figureOf(data.status)] += quantity;
      }
    }
  }
  return items;
}
