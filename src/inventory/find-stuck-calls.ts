import { isItemCommand } from "../domain/commands.js";
import { byUserKey, pairKey, userKeyOf } from "../domain/records.js";
import type { Pool } from "../mysql/pool.js";
import {
  findFreeReservations,
  findFreeReservationsByKey,
  findReservationsByKey,
} from "../mysql/reservation-queries.js";
import { findFreeShards } from "../mysql/shard-queries.js";
import { transact } from "../mysql/transaction.js";
import type { Call } from "./call.js";
import { ROUND_TIMEOUT_MS } from "./round.js";
import { reservationsOf, shardsOf } from "./round-queries.js";

/** The calls that need a row which somebody else has locked right now, each with the items that it is stuck on. */
export async function findStuckCalls(pool: Pool, calls: readonly Call[]): Promise<Map<Call, number[]>> {
  const { keys, ids } = reservationsOf(calls);
  // Only a dirty read tells a key that is being inserted from one that is unused.
  const options = { timeoutMs: ROUND_TIMEOUT_MS, isolation: "read uncommitted" } as const;
  const [shards, named, used, unlocked] = await transact(pool, options, (session) =>
    session.all([
      findFreeShards(shardsOf(calls)),
      findFreeReservations(ids),
      findReservationsByKey(keys),
      findFreeReservationsByKey(keys),
    ]),
  );
  const freeShards = new Set(shards.map((row) => pairKey(row.itemId, row.shard)));
  const freeIds = new Set(named.map((stored) => stored.id));
  const [usedKeys, freeKeys] = [byUserKey(used), byUserKey(unlocked)];

  const isReservationLocked = ({ command }: Call): boolean => {
    if (isItemCommand(command)) return false;
    if (command.kind !== "reserve") return !freeIds.has(command.reservationId);
    const key = userKeyOf(command);
    return usedKeys.has(key) && !freeKeys.has(key);
  };
  const stuck = new Map<Call, number[]>();
  for (const call of calls) {
    const wanted = [...shardsOf([call])];
    const onShards = wanted.filter(([id, numbers]) => [...numbers].some((each) => !freeShards.has(pairKey(id, each))));
    const itemIds = (onShards.length === 0 && isReservationLocked(call) ? wanted.slice(0, 1) : onShards).map(
      ([id]) => id,
    );
    if (itemIds.length > 0) stuck.set(call, itemIds);
  }
  return stuck;
}
