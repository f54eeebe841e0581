/** One connection of a process. As on TCP, nothing overtakes, so what is lost takes all that follows with it. */
export class Wire {
  #lastArrival = 0;
  #lastReply = 0;

  constructor(process) {
    this.process = process;
    this.world = process.world;
  }

  /** A request and its reply, for a fault to tamper with before it leaves. `Infinity` loses either. */
  planTrip(step, details) {
    const { process, world } = this;
    const trip = { step, process, details, outMs: world.latency(), backMs: world.latency() };
    world.note?.(process.name, step, details);
    world.storm.mayStrike(trip);
    return trip;
  }

  send(ms, arrive, sentAt = this.process.sendsAt) {
    if (sentAt === Infinity) return;
    this.#lastArrival = Math.max(this.#lastArrival, sentAt + ms);
    this.world.scheduler.at(this.#lastArrival, arrive);
  }

  reply(ms, arrive) {
    const { scheduler } = this.world;
    this.#lastReply = Math.max(this.#lastReply, scheduler.now + ms);
    scheduler.at(this.#lastReply, arrive, this.process);
  }
}
