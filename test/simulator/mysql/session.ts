import { SILENCE_LIMIT_MS } from "../../../src/engine/timings.js";
import { StoreFailure } from "../../../src/ledger/failure.js";
import { Wire } from "../wire.js";

const lost = () => new StoreFailure("connection", "The connection to MySQL was lost.");

/** One use of a connection, at both of its ends. `tx` is null for reads outside a transaction. */
export class Session {
  /** Why the client has given the connection up. */
  failure = null;
  #interrupt = null;
  #server = { isBusy: false, isClosed: false, silence: null };

  constructor(process, timeoutMs, tx) {
    Object.assign(this, { process, tx, world: process.world, wire: new Wire(process) });
    const giveUp = () => this.abandon(new StoreFailure("deadline", "MySQL did not reply in time."));
    this.deadline = this.world.scheduler.after(timeoutMs, giveUp, process);
    this.onDeath = (closesSockets) => closesSockets && this.#hangUp(this.world.scheduler.now);
    process.onDeath.add(this.onDeath);
  }

  /** One round trip, in which the server runs `statement`. */
  ask(step, details, statement) {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.#interrupt = reject;
      const trip = this.wire.planTrip(step, details);
      if (trip.cutAfterMs) this.world.scheduler.after(trip.cutAfterMs, () => this.abandon(lost()), this.process);
      const fail = (failure) => {
        this.world.note?.(this.process.name, `${step} failed:`, failure.message);
        if (failure.kind === "connection") this.abandon(failure);
        reject(failure);
      };
      this.wire.send(trip.outMs, () =>
        this.#serve(trip, statement).then(
          (result) => this.wire.reply(trip.backMs, () => resolve(result)),
          (failure) => {
            // A mistake in the twin must not pass for a failure of MySQL.
            if (!(failure instanceof StoreFailure)) throw failure;
            this.wire.reply(trip.backMs, () => fail(failure));
          },
        ),
      );
    });
  }

  abandon(failure) {
    if (this.failure) return;
    this.failure = failure;
    this.#interrupt?.(failure);
    this.#hangUp(this.process.sendsAt);
  }

  end() {
    this.world.scheduler.cancel(this.deadline);
    // A process that was killed in this instant has yet to close the connection.
    if (!this.process.isDead) this.process.onDeath.delete(this.onDeath);
  }

  #hangUp(sentAt) {
    this.wire.send(this.world.latency(), () => this.#close(), sentAt);
  }

  /** MySQL notices that its client has gone only between statements. */
  #close() {
    this.#server.isClosed = true;
    if (!this.#server.isBusy) this.tx?.rollBack(lost());
  }

  async #serve({ failure }, statement) {
    const { scheduler, mysql } = this.world;
    const { tx } = this;
    const server = this.#server;
    scheduler.cancel(server.silence);
    server.isBusy = true;
    try {
      if (scheduler.now < mysql.downUntil) server.isClosed = true;
      if (server.isClosed || tx?.failure?.kind === "connection") throw lost();
      if (!failure) return await statement();
      if (failure.kind === "deadlock" || failure.kind === "connection") tx?.rollBack(failure);
      throw failure;
    } finally {
      server.isBusy = false;
      if (server.isClosed) this.#close();
      else if (mysql.open.has(tx)) server.silence = scheduler.after(SILENCE_LIMIT_MS, () => this.#close());
    }
  }
}
