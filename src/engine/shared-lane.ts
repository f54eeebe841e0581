import { groupBy } from "../ledger/group-by.js";
import type { Claim } from "../ledger/item.js";
import { MAX_SHARDS } from "../ledger/values.js";
import { type Batcher, batchLength, type Cutter, MAX_BATCH_WEIGHT } from "./batcher.js";
import type { Call } from "./call.js";
import { BRIEF_WAIT_MS, type RoundPlayer, type Terms } from "./round-player.js";
import type { Services } from "./services.js";

/** Below this, a second COMMIT costs more than the overlap saves. */
const LEAST_CALLS_TO_SPLIT = 128;
/** A smaller round gains less by starting early than by waiting to become a part of a larger one. */
const LEAST_CALLS_BESIDE = 200;
const MOST_IN_A_HALF = 0.6;
const LEAST_CALLS_TO_GATHER = 8;

/** A round here has many items' calls, so it waits only briefly for any one item. */
const TERMS: Terms = { rowWaitMs: BRIEF_WAIT_MS, blockedItemId: null, mayGuess: true };

/** Serves a batch of the lane that all free items share. */
export async function serveShared(player: RoundPlayer, calls: Call[], isAlone: boolean): Promise<void> {
  const rounds = await Promise.all((isAlone ? splitCrowd(calls) : [calls]).map((half) => player.play(half, TERMS)));
  // Callers who are answered together ask again together, which keeps the next rounds large.
  for (const written of rounds) player.deliver(written);
}

/**
 * Whether a batch of buyers should wait for the other lane's round, whose shards it would wait for anyway. Those who
 * are answered then join it, so that a small crowd makes two large rounds at once and not two small ones in turn.
 */
export function shouldGather(calls: readonly Call[], changes: Pick<Batcher<Call>, "running" | "waiting">): boolean {
  const others = changes.running.reduce((sum, { length }) => sum + length, changes.waiting.length);
  return others >= LEAST_CALLS_TO_GATHER && calls.length + others < 2 * LEAST_CALLS_BESIDE;
}

/** Serves the lane's only batch. If that was mostly other gateways' calls, the next waits until those are back. */
export async function serveAlone(
  { clock, owners }: Services,
  player: RoundPlayer,
  calls: Call[],
  lane: Pick<Batcher<Call>, "waiting">,
): Promise<void> {
  const startedAt = clock.now();
  await serveShared(player, calls, true);
  // To wait for fewer calls than it holds up, or for longer than a round takes, would cost more than it saves.
  await owners?.receiver.waitForRegulars({
    leastCalls: (calls.length + lane.waiting.length) / 2,
    atMostMs: Math.min(clock.now() - startedAt, BRIEF_WAIT_MS),
  });
}

/** In a large crowd it keeps two rounds going on different shards, and neither waits for the other. */
export const cutShared: Cutter<Call> = (queue, [other, second]) => {
  if (!other) {
    const batch = queue.slice(0, batchLength(queue));
    return batch.length < 2 * LEAST_CALLS_BESIDE ? [batch] : splitCrowd(batch);
  }
  if (second || queue.length < LEAST_CALLS_BESIDE || !other.every((call) => call.inAnyOrder)) return [];
  const batch = callsBeside(other, queue);
  // A lane with few shards would stay small. It waits, and then the shards are shared out anew.
  return batch.length >= Math.max(LEAST_CALLS_BESIDE, other.length / 3) ? [batch] : [];
};

/** Those that need none of the round's shards, nor any that an earlier call is waiting for. */
function callsBeside(round: readonly Call[], queue: readonly Call[]): Call[] {
  const taken = new Set<number>();
  const take = ({ claims }: Call): void => {
    for (const claim of claims) taken.add(shardIdOf(claim));
  };
  round.forEach(take);
  const batch: Call[] = [];
  let weight = 0;
  for (const call of queue) {
    if (!call.inAnyOrder || weight + call.weight > MAX_BATCH_WEIGHT) break;
    if (call.claims.some((claim) => taken.has(shardIdOf(claim)))) take(call);
    else {
      batch.push(call);
      weight += call.weight;
    }
  }
  return batch;
}

const shardIdOf = ({ item, homeShard }: Claim): number => item.id * MAX_SHARDS + homeShard;

/**
 * Parts a crowd into two rounds that share no home shard, so that this process and MySQL can work at the same time.
 * That gives up their order, so it is only for payments, expiry and buyers who are all expected to win.
 */
function splitCrowd(calls: Call[]): Call[][] {
  if (calls.length < LEAST_CALLS_TO_SPLIT || !calls.every((call) => call.inAnyOrder)) return [calls];
  const [first, second]: [Call[], Call[]] = [[], []];
  // Every lane parts the shards alike where it can, so that half of the payments can run beside half of the buyers.
  for (const linked of groupsSharingShards(calls)) {
    const [usual, other] = (linked[0]?.claims[0]?.homeShard ?? 0) % 2 === 0 ? [first, second] : [second, first];
    (usual.length < calls.length * MOST_IN_A_HALF ? usual : other).push(...linked);
  }
  return [first, second].filter((half) => half.length > 0);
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
  for (const [index, { claims }] of calls.entries()) {
    for (const { item, homeShard } of claims) {
      const byShard = firstCallers.get(item.id) ?? [];
      firstCallers.set(item.id, byShard);
      byShard[homeShard] ??= index;
      leaders[leaderOf(index)] = leaderOf(byShard[homeShard]);
    }
  }
  const groups = groupBy(calls.entries(), ([index]) => leaderOf(index));
  return Array.from(groups.values(), (group) => group.map(([, call]) => call));
}
