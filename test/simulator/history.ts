import { createHash } from "node:crypto";
import { EPOCH } from "./scheduler.js";

/** What the checker is given besides the ledger, as `test/chaos/record.ts` and `watch-commits.ts` keep it. */
export class History {
  calls = [];
  commits = new Map();
  excuses = [];
  /** Calls that have no answer yet. */
  open = new Set();
  /** Errors that no caller was given. */
  errors = [];
  #hash = createHash("sha256");
  #holdsExcuse = null;

  constructor(world) {
    this.world = world;
  }

  /** Finer than the database's clock, so an answer that is a moment ahead of its COMMIT shows. */
  get #exactDate() {
    return EPOCH + this.world.scheduler.now;
  }

  begin(wish, gateway) {
    const call = { ...wish, gateway, startedAt: this.world.scheduler.date };
    this.world.note?.(gateway, "is asked", wish);
    this.open.add(call);
    return call;
  }

  /** `answer` is the engine's result or error. */
  end(call, answer) {
    const { ok, code, reservation, received, replayed, sku, message } = answer;
    this.#hash.update(JSON.stringify([call, this.world.scheduler.now, answer]));
    call.endedAt = this.#exactDate;
    call.code = ok ? "ok" : code;
    call.reservation = reservation && { id: reservation.id, status: reservation.status };
    // The header is the HTTP layer's to add, and that is not simulated.
    Object.assign(call, { replayed, sku, receivedId: received?.id, error: message, retryAfter: true });
    this.world.note?.(call.gateway, `answers ${call.op} ${call.id ?? `${call.userId}/${call.key}`}`, [
      call.code,
      call.reservation ?? message,
    ]);
    this.open.delete(call);
    this.calls.push(call);
  }

  /** The twin knows the very moment, where a watcher of MySQL knows only a span. `freed` is the change of available units, by sku. */
  noteCommit({ id, events }, freed) {
    this.commits.set(id, { absentAt: this.#exactDate, seenAt: this.#exactDate, freed });
    this.world.note?.(
      "mysql",
      "has committed",
      events.map((event) => `${event.type} ${event.reservationId ?? event.sku}`),
    );
  }

  excuse(kind, ms, gateway?) {
    this.excuses.push({ kind, gateway, from: this.#exactDate, to: this.#exactDate + ms });
    return this.excuses.at(-1);
  }

  excuseHolds(ms) {
    const last = this.#holdsExcuse;
    if (last?.to >= this.#exactDate) last.to = Math.max(last.to, this.#exactDate + ms);
    else this.#holdsExcuse = this.excuse("holds", ms);
  }

  /** Whether a fault that has struck may still be holding up the jobs. */
  get areJobsExcused() {
    return this.#holdsExcuse?.to > this.#exactDate;
  }

  digest() {
    return this.#hash.digest("hex");
  }
}
