const SECOND_MS = 1000;
const SHARE_AFTER_REFUSAL = 0.8;
const GROWTH_PER_SECOND = 0.1;
/** Requests that a late timer has held back may go together. */
const CATCH_UP_MS = 50;

/** Finds the rate that an endpoint allows. There is no limit until it answers 429. Times are the caller's. */
export class Throttle {
  private perSecond = Number.POSITIVE_INFINITY;
  private nextAt = 0;
  private slowedAt = Number.NEGATIVE_INFINITY;
  /** Those of the last second. */
  private readonly acceptedAt: number[] = [];

  allows(now: number): boolean {
    return now >= this.nextAt;
  }

  noteRequest(now: number): void {
    this.nextAt = Math.max(this.nextAt, now - CATCH_UP_MS) + SECOND_MS / this.perSecond;
  }

  /** Over a second of acceptances, the rate grows by a share of itself, and by one. */
  speedUp(now: number): void {
    this.perSecond += GROWTH_PER_SECOND + 1 / this.perSecond;
    this.acceptedAt.push(now);
    this.forgetOld(now);
  }

  slowDown(now: number): void {
    // The requests that were under way together are refused together.
    if (now < this.slowedAt + SECOND_MS) return;
    this.slowedAt = now;
    this.forgetOld(now);
    this.perSecond = Math.max(1, SHARE_AFTER_REFUSAL * Math.min(this.perSecond, this.acceptedAt.length));
    this.nextAt = now + SECOND_MS / this.perSecond;
  }

  private forgetOld(now: number): void {
    while ((this.acceptedAt[0] ?? now) < now - SECOND_MS) this.acceptedAt.shift();
  }
}
