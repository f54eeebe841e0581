import { groupBy } from "../domain/group-by.js";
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
  for (const linked of groupsSharingShards(calls)) (first.length <= second.length ? first : second).push(...linked);
  return second.length === 0 ? [first] : [first, second];
}

/** A cart joins the shards that it needs into one group, with every call that needs one of them. */
function groupsSharingShards(calls: readonly Call[]): Iterable<Call[]> {
  const leaders = calls.map((_, index) => index);
  function leaderOf(index: number): number {
    let leader = index;
    while (leaders[leader] !== leader) leader = leaders[leader] as number;
    leaders[index] = leader;
    return leader;
  }
  const firstCallers = new Map<number, number[]>();
  for (const [index, { draws }] of calls.entries()) {
    for (const { item, homeShard } of draws) {
      const byShard = firstCallers.get(item.id) ?? [];
      firstCallers.set(item.id, byShard);
      byShard[homeShard] ??= index;
      leaders[leaderOf(index)] = leaderOf(byShard[homeShard]);
    }
  }
  const groups = groupBy(calls.entries(), ([index]) => leaderOf(index));
  return Array.from(groups.values(), (group) => group.map(([, call]) => call));
}
