/**
 * What the docs say, as a program that shares nothing with the product. It has no shards and keeps no figures: each is
 * summed from the reservations when it is needed. A method returns "ok", "replay" or a refusal's code.
 */
export class ShopModel {
  items = {};
  reservations = [];
  adjustments = {};
  shorts = {};
  eventTypes = [];

  copy() {
    return Object.assign(new ShopModel(), structuredClone({ ...this }));
  }

  unitsOf(sku, lines) {
    const drawsOnIt = ([each]) => each === sku || this.items[each].pools.includes(sku);
    return Object.entries(lines)
      .filter(drawsOnIt)
      .reduce((sum, [, units]) => sum + units, 0);
  }

  count(sku, status, userId?) {
    return this.reservations
      .filter((each) => each.status === status && (userId === undefined || each.userId === userId))
      .reduce((sum, each) => sum + this.unitsOf(sku, each.lines) - this.unitsOf(sku, each.refunded), 0);
  }

  figures(sku) {
    const [stock, held, sold] = [this.items[sku].stock, this.count(sku, "held"), this.count(sku, "confirmed")];
    return { stock, held, sold, available: stock - held - sold };
  }

  /** Every reason that applies. Where there are several, the gateway may give any. */
  obstacles(userId, lines, windowCounts) {
    return Object.entries(this.items).flatMap(([sku, { paused, window, perUserLimit }]) => {
      const units = this.unitsOf(sku, lines);
      if (units === 0) return [];
      const used = this.count(sku, "held", userId) + this.count(sku, "confirmed", userId);
      return [
        paused && "paused",
        windowCounts && window !== "open" && window,
        this.figures(sku).available < units && "sold_out",
        perUserLimit !== null && used + units > perUserLimit && "limit_reached",
      ].filter(Boolean);
    });
  }

  /** What has come free in an item that is short of its count leaves the stock. */
  payOffShortfalls() {
    for (const [sku, item] of Object.entries(this.items)) {
      const units = Math.min(item.short ?? 0, this.figures(sku).available);
      if (units === 0) continue;
      item.stock -= units;
      item.short -= units;
      this.eventTypes.push("item.adjusted");
    }
  }

  become(reservation, status) {
    reservation.status = status;
    this.eventTypes.push(`reservation.${status}`);
    this.payOffShortfalls();
    return "ok";
  }

  create({ sku, stock, pools, perUserLimit }) {
    if (this.items[sku]) return "item_exists";
    this.items[sku] = { stock, pools, perUserLimit, paused: false, window: "open" };
    this.eventTypes.push("item.created");
    return "ok";
  }

  update({ sku, changes }) {
    if (Object.entries(changes).every(([name, value]) => this.items[sku][name] === value)) return "replay";
    Object.assign(this.items[sku], changes);
    this.eventTypes.push("item.updated");
    return "ok";
  }

  adjust({ sku, key, delta }) {
    const earlier = this.adjustments[`${sku} ${key}`];
    if (earlier !== undefined) return earlier === delta ? "replay" : "key_reused";
    if (this.figures(sku).available < -delta) return "insufficient_stock";
    this.adjustments[`${sku} ${key}`] = delta;
    this.items[sku].stock += delta;
    this.eventTypes.push("item.adjusted");
    this.payOffShortfalls();
    return "ok";
  }

  setStock({ sku, key, figure, count }) {
    const [name, request] = [`${sku} ${key}`, `${figure}=${count}`];
    if (name in this.adjustments) return this.adjustments[name] === request ? "replay" : "key_reused";
    const { stock, held, sold } = this.figures(sku);
    const wanted = figure === "stock" ? count : count + sold;
    this.items[sku].stock = Math.max(wanted, held + sold);
    this.adjustments[name] = request;
    this.shorts[name] = this.items[sku].stock - wanted;
    const { short = 0 } = this.items[sku];
    Object.assign(this.items[sku], { short: this.shorts[name], counted: figure });
    if (this.items[sku].stock !== stock || this.shorts[name] !== short) this.eventTypes.push("item.adjusted");
    return "ok";
  }

  reserve({ userId, key, lines, confirm }) {
    const request = JSON.stringify([confirm, Object.entries(lines).sort()]);
    const earlier = this.reservations.find((each) => each.userId === userId && each.key === key);
    if (earlier && earlier.request !== request) return "key_reused";
    if (earlier) return ["held", "confirmed"].includes(earlier.status) ? "replay" : "invalid_state";
    const obstacles = this.obstacles(userId, lines, true);
    if (obstacles.length > 0) return obstacles;
    const reservation = { userId, key, request, lines, refunded: {}, refunds: {}, payments: [], hours: 2 };
    this.reservations.push(reservation);
    return this.become(reservation, confirm ? "confirmed" : "held");
  }

  confirm({ paymentId }, reservation) {
    const { payments, status, userId, lines } = reservation;
    if (paymentId && !payments.includes(paymentId)) {
      if (payments.push(paymentId) > 1) this.eventTypes.push("reservation.paid_twice");
      else if (["confirmed", "refund_due", "refunded"].includes(status))
        this.eventTypes.push("reservation.payment_added");
    }
    if (paymentId && paymentId !== payments[0]) return "already_paid";
    if (status === "confirmed") return "replay";
    if (status === "refunded") return "invalid_state";
    if (status === "held" || (status === "expired" && this.obstacles(userId, lines, false).length === 0)) {
      return this.become(reservation, "confirmed");
    }
    if (status !== "refund_due") this.become(reservation, "refund_due");
    return "refund_due";
  }

  release(_, reservation) {
    if (["held", "expired"].includes(reservation.status)) return this.become(reservation, "released");
    return ["released", "refund_due"].includes(reservation.status) ? "replay" : "invalid_state";
  }

  expire(_, reservation) {
    return reservation.status === "held" ? this.become(reservation, "expired") : "ok";
  }

  extend({ hours }, reservation) {
    if (reservation.status !== "held") return "invalid_state";
    if (hours < reservation.hours) return "replay";
    reservation.hours = hours;
    this.eventTypes.push("reservation.extended");
    return "ok";
  }

  refund({ key, lines, restock }, reservation) {
    const request = JSON.stringify([restock, lines && Object.entries(lines).sort()]);
    if (reservation.refunds[key]) return reservation.refunds[key] === request ? "replay" : "key_reused";
    if (reservation.status === "refunded") return "over_refund";
    if (!["confirmed", "refund_due"].includes(reservation.status)) return "invalid_state";
    const skus = Object.keys(reservation.lines);
    const left = (sku) => (reservation.lines[sku] ?? 0) - (reservation.refunded[sku] ?? 0);
    const wanted = lines ?? Object.fromEntries(skus.map((sku) => [sku, left(sku)]));
    if (Object.entries(wanted).some(([sku, units]) => units > left(sku))) return "over_refund";

    reservation.refunds[key] = request;
    for (const [sku, units] of Object.entries(wanted))
      reservation.refunded[sku] = (reservation.refunded[sku] ?? 0) + units;
    if (reservation.status === "confirmed" && !restock) {
      for (const [sku, item] of Object.entries(this.items)) {
        item.stock -= this.unitsOf(sku, wanted);
        const paid = item.counted === "stock" ? Math.min(item.short, this.unitsOf(sku, wanted)) : 0;
        if (paid === 0) continue;
        item.short -= paid;
        this.eventTypes.push("item.adjusted");
      }
    }
    if (skus.every((sku) => left(sku) === 0)) reservation.status = "refunded";
    this.eventTypes.push("reservation.refunded");
    this.payOffShortfalls();
    return "ok";
  }

  rebalance() {
    return "ok";
  }
}
