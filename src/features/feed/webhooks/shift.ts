import { randomInt } from "node:crypto";
import pTimeout from "p-timeout";
import type { Session } from "../../../platform/mysql/session.js";
import { transact } from "../../../platform/mysql/transaction.js";
import { readCursor, saveProgress, takeLease } from "../consumer-queries.js";
import type { ConsumerId, WebhookSettings } from "../consumers.js";
import { pause, type Surroundings, titleOf } from "../follow.js";
import { pageOfEvents } from "../read-events.js";
import { deleteSetAside, findResending, keepAside, putAside } from "../set-aside-queries.js";
import type { Endpoint } from "./endpoint.js";
import { type Delivery, Outbox } from "./outbox.js";

export const PAGE_SIZE = 1000;
const MOST_IN_MEMORY = 5000;
const MOST_RESENDS_AT_ONCE = 100;
const DEFAULT_RETRY_MS = 250;
const LEASE_MS = 5000;
/** Sending ends this long before the lease does. */
const LEASE_MARGIN_MS = 1000;
const SAVE_EVERY_MS = 500;
const TICK_MS = 25;
const READ_AGAIN_MS = 100;
const LAST_REPLIES_MS = 1000;
const GONE = "The endpoint answered 410, so nothing more is sent until a process with this webhook starts again.";

/**
 * One process's turn at a webhook, from taking its lease until nothing is left to send. A lease stands in for a
 * consumer's row lock, so that no transaction is open during a request.
 */
export class Shift {
  private readonly holder = randomInt(2 ** 48 - 1);
  private readonly outbox: Outbox;
  private readonly requests = new Set<Promise<void>>();
  private readonly resending = new Set<string>();
  /** What must be stored with the next move of the cursor. */
  private readonly unsaved: { id: string; write(session: Session): Promise<void> }[] = [];
  private failure: string | null = null;
  private readUpTo = 0;
  private sendUntil = 0;
  private isOver = false;
  private isGone = false;

  constructor(
    /** Of the target's row. */
    private readonly id: ConsumerId,
    private readonly settings: WebhookSettings,
    private readonly endpoint: Endpoint,
    private readonly parts: Surroundings,
  ) {
    this.outbox = new Outbox(settings.retryMs ?? DEFAULT_RETRY_MS);
  }

  /** False if another process has the lease. */
  async run(): Promise<boolean> {
    const askedAt = performance.now();
    const [taken, [cursor]] = await this.parts.pool.use(LEASE_MS, (session) =>
      session.all([takeLease(this.id, this.holder, LEASE_MS), readCursor(this.id)]),
    );
    if (taken === 0 || !cursor) return false;
    this.sendUntil = askedAt + LEASE_MS - LEASE_MARGIN_MS;
    this.readUpTo = cursor.position;
    this.outbox.failuresInRow = cursor.failures;
    // It goes on while MySQL is being asked, and so notices a lease that runs out meanwhile.
    const ticker = setInterval(() => this.sendDue(), TICK_MS);
    try {
      await this.keepFilled();
    } finally {
      clearInterval(ticker);
      this.sendUntil = 0;
      await pTimeout(Promise.all(this.requests), { milliseconds: LAST_REPLIES_MS, message: false });
      this.cutOff();
      await this.save(0);
    }
    return true;
  }

  private async keepFilled(): Promise<void> {
    const { pool, signal } = this.parts;
    const { outbox } = this;
    let saveAt = performance.now() + SAVE_EVERY_MS;
    await this.addResends();
    while (!signal.aborted && !this.isOver && !this.isGone) {
      let isAtEnd = true;
      if (outbox.size < MOST_IN_MEMORY) {
        const { events, next } = await pageOfEvents(pool, { after: String(this.readUpTo), limit: PAGE_SIZE });
        for (const event of events) if (this.settings.types?.includes(event.type) ?? true) outbox.add(event, false);
        this.readUpTo = Number(next);
        isAtEnd = events.length < PAGE_SIZE;
      }
      this.sendDue();
      if (isAtEnd && outbox.isEmpty) return;
      if (isAtEnd) await pause(this.requests.size > 0 ? READ_AGAIN_MS : SAVE_EVERY_MS / 2, signal);
      if (performance.now() < saveAt) continue;
      await this.save(LEASE_MS);
      await this.addResends();
      saveAt = performance.now() + SAVE_EVERY_MS;
    }
  }

  private async addResends(): Promise<void> {
    for (const event of await this.parts.pool.one(findResending(this.id.name, MOST_RESENDS_AT_ONCE))) {
      if (!this.resending.has(event.id)) this.outbox.add(event, true);
      this.resending.add(event.id);
    }
  }

  private sendDue(): void {
    const now = performance.now();
    if (this.isOver || this.isGone || this.sendUntil === 0 || this.parts.signal.aborted) return;
    if (now > this.sendUntil) {
      this.cutOff();
      return;
    }
    for (let delivery = this.outbox.take(now); delivery; delivery = this.outbox.take(now)) {
      const request: Promise<void> = this.send(delivery).then(() => {
        this.requests.delete(request);
        this.sendDue();
      });
      this.requests.add(request);
    }
  }

  private async send(delivery: Delivery): Promise<void> {
    const { id, outbox } = this;
    const { event, isResend } = delivery;
    const position = Number(event.id);
    const failure = await this.endpoint.send(event);
    if (this.isOver) return;
    if (!failure) {
      outbox.accept(delivery, performance.now());
      if (isResend)
        this.unsaved.push({ id: event.id, write: (session) => session.one(deleteSetAside(id.name, position)) });
      return;
    }
    if (this.isGone) return;
    const { logger } = this.parts;
    const title = titleOf({ ...id, name: this.settings.name });
    if (failure.status === 410) {
      this.isGone = true;
      this.failure = GONE;
      logger.error({}, `${title} has stopped. ${GONE}`);
      return;
    }
    this.failure = `Event ${event.id}: ${failure.reason}`;
    if (outbox.failuresInRow === 0 && delivery.failures === 0) {
      logger.warn({}, `${title} failed, and will go on trying. ${this.failure}`);
    }
    if (!outbox.fail(delivery, failure, performance.now())) return;
    this.unsaved.push({
      id: event.id,
      write: (session) =>
        isResend
          ? session.one(keepAside(id.name, position, failure.reason))
          : putAside(session, id.name, position, failure.reason),
    });
    logger.error({}, `${title} has set event ${event.id} aside. ${failure.reason} See \`stockgate webhooks list\`.`);
  }

  private cutOff(): void {
    this.isOver = true;
    if (this.requests.size > 0) this.endpoint.disconnect();
  }

  /** Stores how far it has come, and renews the lease for `leaseMs`. */
  private async save(leaseMs: number): Promise<void> {
    const { id, holder, outbox, failure, isGone } = this;
    const [askedAt, unsaved] = [performance.now(), [...this.unsaved]];
    const progress = {
      position: outbox.oldest ? Number(outbox.oldest.id) - 1 : this.readUpTo,
      failures: outbox.isEmpty ? 0 : outbox.failuresInRow + Number(isGone),
      isGone,
      failure,
      pauseMs: Math.max(0, outbox.pausedUntil - askedAt),
    };
    const isHeld = await transact(this.parts.pool, { timeoutMs: LEASE_MS }, async (session) => {
      if ((await session.one(saveProgress(id, holder, leaseMs, progress))) === 0) return false;
      for (const { write } of unsaved) await write(session);
      return true;
    });
    if (this.failure === failure) this.failure = null;
    for (const saved of this.unsaved.splice(0, unsaved.length)) this.resending.delete(saved.id);
    if (isHeld) this.sendUntil = askedAt + leaseMs - LEASE_MARGIN_MS;
    else this.cutOff();
  }
}
