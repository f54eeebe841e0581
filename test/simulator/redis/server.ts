const COUNTER_LIFE_MS = 600_000;

const lineOf = (group) => ("lockDigest" in group ? `lock ${group.lockDigest}` : `item ${group.itemId}`);
export const gatesOf = (group) => Array.from(group.shards ?? [0], (shard) => `${lineOf(group)} gate ${shard}`);
export const counterOf = (itemId) => `item ${itemId} counter`;

/** The Redis server's twin, with a method for each script of `src/platform/redis/scripts.ts`. */
export class RedisServer {
  /** Entries are replaced, never changed, so a copy of the map is a backup. */
  keys = new Map();
  /** Each is told the channel and the text of every message. */
  subscribers = new Set();
  downUntil = 0;

  constructor({ scheduler }) {
    this.scheduler = scheduler;
  }

  get(key) {
    const entry = this.keys.get(key);
    return entry?.until > this.scheduler.now ? entry.value : undefined;
  }

  /** Without `lifeMs`, the key keeps the life that it has. */
  set(key, value, lifeMs?) {
    this.keys.set(key, { value, until: lifeMs ? this.scheduler.now + lifeMs : this.keys.get(key).until });
  }

  publish(channel, text) {
    for (const subscriber of this.subscribers) subscriber(channel, text);
  }

  takeGates(group, token, leaseMs, placeMs) {
    const [line, gates, waiters] = [lineOf(group), gatesOf(group), this.#waitersFor(group)];
    const isNext = waiters.length === 0 || waiters[0].token === token;
    if (isNext && gates.every((gate) => this.get(gate) === undefined)) {
      for (const gate of gates) this.set(gate, token, leaseMs);
      if (waiters.length > 0) this.set(line, waiters.slice(1));
      return "taken";
    }
    if (placeMs > 0) {
      const place = { token, until: this.scheduler.now + placeMs };
      const at = waiters.findIndex((waiter) => waiter.token === token);
      this.set(line, at < 0 ? [...waiters, place] : waiters.with(at, place), placeMs);
    }
    return "turned_away";
  }

  passGatesOn(group, token) {
    const gates = gatesOf(group);
    const owned = gates.filter((gate) => this.get(gate) === token);
    for (const gate of owned) this.keys.delete(gate);
    const waiters = this.get(lineOf(group));
    if (waiters) {
      const others = waiters.filter((waiter) => waiter.token !== token);
      this.set(lineOf(group), others);
      const [first] = this.#waitersFor(group);
      if (first) this.publish("wake", first.token);
    }
    return owned.length === gates.length ? "owner" : "not_owner";
  }

  renewGates(group, token, leaseMs) {
    const gates = gatesOf(group);
    const owned = gates.filter((gate) => this.get(gate) === token);
    for (const gate of owned) this.set(gate, token, leaseMs);
    if (owned.length < gates.length) return "not_owner";
    return this.#waitersFor(group).length > 0 ? "wanted" : "owner";
  }

  admit(itemId, requests) {
    return requests.map((units) => {
      const isCovered = units <= (this.get(counterOf(itemId)) ?? 0);
      if (isCovered) this.addToCounter(itemId, -units);
      return isCovered;
    });
  }

  addToCounter(itemId, units) {
    const left = this.get(counterOf(itemId));
    if (left !== undefined) this.set(counterOf(itemId), Math.max(0, left + units));
  }

  setCounter(itemId, units) {
    this.set(counterOf(itemId), units, COUNTER_LIFE_MS);
  }

  /** From the first whose place has not lapsed. */
  #waitersFor(group) {
    const waiters = this.get(lineOf(group)) ?? [];
    const first = waiters.findIndex(({ until }) => until > this.scheduler.now);
    return first < 0 ? [] : waiters.slice(first);
  }
}
