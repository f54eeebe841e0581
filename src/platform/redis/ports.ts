import type { GateGroup, RedisPorts } from "../../engine/ports.js";
import type { RedisLink, Run } from "./link.js";
import type { ScriptName } from "./scripts.js";

/** A counter lapses this long after it was last set, so that no key outlives a sale. */
const COUNTER_LIFE_MS = 600_000;

/** The engine's gates, counter and messages, on Redis. */
export function redisPorts(link: RedisLink): RedisPorts {
  const { keys } = link;
  const onGates = <Reply>(name: ScriptName, groups: readonly GateGroup[], args: Run["args"]): Promise<Reply[]> =>
    link.scriptForEach(
      name,
      groups.map((group) => ({ keys: keys.ofGates(group), args })),
    ) as Promise<Reply[]>;
  const onCounters = <Value>(
    name: ScriptName,
    byItem: Iterable<[number, Value]>,
    argsOf: (value: Value) => number[],
  ): Promise<unknown[]> =>
    link.scriptForEach(
      name,
      Array.from(byItem, ([itemId, value]) => ({ keys: [keys.counter(itemId)], args: argsOf(value) })),
    );

  return {
    gates: {
      take: (groups, token, leaseMs, placeMs) => onGates("takeGates", groups, [token, leaseMs, placeMs]),
      passOn: (groups, token) => onGates("passGatesOn", groups, [token, keys.wakeChannel]),
      renew: (groups, token, leaseMs) => onGates("renewGates", groups, [token, leaseMs]),
    },
    // Corrections are not awaited: they share a connection with `admit`, and so arrive before the next one.
    counter: {
      async admit(wanted) {
        const verdicts = (await onCounters("admit", wanted, (requests) => requests)) as (string | undefined)[];
        return wanted.map(([, requests], item) => requests.map((_, index) => verdicts[item]?.[index] === "y"));
      },
      add: (unitsByItem) => void onCounters("addToCounter", unitsByItem, (units) => [units]),
      set: (unitsByItem) => void onCounters("setCounter", unitsByItem, (units) => [units, COUNTER_LIFE_MS]),
    },
    messages: {
      onWake: (listener) => link.subscribe(keys.wakeChannel, (token) => listener(token.toString())),
      listen: (address, listener) => link.subscribe(keys.channelOf(address), listener),
      send: (address, message) => link.publish(keys.channelOf(address), message),
    },
  };
}
