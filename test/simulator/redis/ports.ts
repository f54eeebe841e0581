import { Wire } from "../wire.js";

const COMMAND_TIMEOUT_MS = 500;
const PROBE_AFTER_MS = 250;

/** One process's way to Redis, behind a circuit breaker, as in `src/platform/redis/link.ts`. */
class Link {
  #trippedUntil = 0;

  constructor(process) {
    Object.assign(this, { process, world: process.world, wire: new Wire(process) });
  }

  /** Runs `script` on the server. `undefined` means that Redis is away, though the script may have run. */
  call(step, details, script) {
    const { scheduler, redis } = this.world;
    const { wire, process } = this;
    if (scheduler.now < this.#trippedUntil) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const trip = wire.planTrip(step, details);
      const giveUp = () => {
        scheduler.cancel(timeout);
        this.#trippedUntil = scheduler.now + PROBE_AFTER_MS;
        if (this.wire === wire) this.wire = new Wire(process);
        resolve(undefined);
      };
      const timeout = scheduler.after(COMMAND_TIMEOUT_MS, giveUp, process);
      wire.send(trip.outMs, () => {
        if (scheduler.now < redis.downUntil) return wire.reply(trip.backMs, giveUp);
        const reply = script();
        wire.reply(trip.backMs, () => {
          scheduler.cancel(timeout);
          resolve(trip.distort ? trip.distort(reply) : reply);
        });
      });
    });
  }

  /** As a command whose reply nobody waits for. */
  publish(channel, bytes) {
    const { scheduler, redis } = this.world;
    if (scheduler.now < this.#trippedUntil) return false;
    const trip = this.wire.planTrip("redis.publish", { channel, bytes: bytes.length });
    this.wire.send(trip.outMs, () => scheduler.now >= redis.downUntil && redis.publish(channel, bytes));
    return true;
  }

  /** Messages may overtake each other, as on a Cluster. A fault can add `extras`, each a delay and a message. */
  subscribe(wanted, listener) {
    const { process, world } = this;
    const subscriber = (channel, message) => {
      if (channel !== wanted) return;
      const step = channel === "wake" ? "redis.message" : "redis.message.sealed";
      const trip = { step, process, channel, message, backMs: world.latency(), extras: [] };
      world.storm.mayStrike(trip);
      for (const [ms, each] of [[trip.backMs, message], ...trip.extras]) {
        world.scheduler.after(ms, () => listener(each), process);
      }
    };
    world.redis.subscribers.add(subscriber);
    process.onDeath.add(() => world.redis.subscribers.delete(subscriber));
  }
}

/** The `RedisPorts` of one process. */
export function redisPortsOf(process) {
  const { redis } = process.world;
  const link = new Link(process);
  const forEach = async (step, list, script) =>
    (list.length > 0 && (await link.call(step, list, () => list.map(script)))) || list.map(() => undefined);

  return {
    gates: {
      take: (groups, token, leaseMs, placeMs) =>
        forEach("redis.take", groups, (group) => redis.takeGates(group, token, leaseMs, placeMs)),
      passOn: (groups, token) => forEach("redis.passOn", groups, (group) => redis.passGatesOn(group, token)),
      renew: (groups, token, leaseMs) =>
        forEach("redis.renew", groups, (group) => redis.renewGates(group, token, leaseMs)),
    },
    counter: {
      async admit(wanted) {
        const verdicts = await forEach("redis.admit", wanted, ([itemId, requests]) => redis.admit(itemId, requests));
        return wanted.map(([, requests], item) => verdicts[item] ?? requests.map(() => false));
      },
      add: (changes) => void forEach("redis.add", [...changes], ([id, units]) => redis.addToCounter(id, units)),
      set: (totals) => void forEach("redis.set", [...totals], ([id, units]) => redis.setCounter(id, units)),
    },
    messages: {
      onWake: (listener) => link.subscribe("wake", listener),
      listen: (address, listener) => link.subscribe(address, listener),
      send: (address, bytes) => link.publish(address, bytes),
    },
  };
}
