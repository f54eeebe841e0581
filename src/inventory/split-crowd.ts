import { pairKey } from "../domain/records.js";
import type { Call } from "./call.js";

/** Below this, a second COMMIT costs more than the overlap saves. */
const LEAST_CALLS_TO_SPLIT = 128;

/**
 * Parts a crowd into two rounds that share no home shard, so that this process and MySQL can work at the same time.
 * That gives up their order, so it is only for expiry and for buyers who are all expected to win.
 */
export function splitCrowd(calls: Call[]): Call[][] {
  const mayPass = (call: Call): boolean => call.covered || call.command.kind === "expire";
  if (calls.length < LEAST_CALLS_TO_SPLIT || !calls.every(mayPass)) return [calls];
  const [first, second]: [Call[], Call[]] = [[], []];
  const halfOfShard = new Map<string, Call[]>();
  for (const call of calls) {
    const shards = call.draws.map(({ item, homeShard }) => pairKey(item.id, homeShard));
    let half: Call[] | undefined;
    for (const shard of shards) {
      const owner = halfOfShard.get(shard);
      if (half && owner && owner !== half) return [calls];
      half ??= owner;
    }
    half ??= first.length <= second.length ? first : second;
    half.push(call);
    for (const shard of shards) halfOfShard.set(shard, half);
  }
  return second.length === 0 ? [first] : [first, second];
}
