/** Stands in for a payment provider. It keeps its notices back, and then sends each twice, the newest first. */
export class Provider {
  notices = [];
  /** Paying back is safe to repeat, as with a real provider's idempotency key. */
  paidBack = new Set();

  pay(orderId, paymentId) {
    this.notices.push({ type: "paid", orderId, paymentId });
  }

  abandon(orderId) {
    this.notices.push({ type: "abandoned", orderId });
  }

  async payBack(paymentId) {
    this.paidBack.add(paymentId);
  }

  async notify(onNotice) {
    const newestFirst = this.notices.splice(0).reverse();
    for (const notice of [...newestFirst, ...newestFirst]) await onNotice(notice);
  }
}
