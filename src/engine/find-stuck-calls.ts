import { declareReads } from "../ledger/decide.js";
import { Rows } from "../ledger/rows.js";
import { type AnyRow, type Found, type Index, isLocked, keyText, pairKey, type Read } from "../ledger/tables.js";
import { type Call, shardsOf } from "./call.js";
import { NO_SHARDS, ROUND_TIMEOUT_MS } from "./round.js";
import type { Services } from "./services.js";

const nameOf = (index: Index, row: AnyRow): string => pairKey(index.name, keyText(index, row));
const namesOf = (found: readonly Found[]): Set<string> =>
  new Set(found.flatMap(({ index, rows }) => rows.map((row) => nameOf(index, row))));

/**
 * The calls that need a row which somebody else has locked right now, each with the items that it is stuck on.
 * If the store cannot say, there are none.
 */
export async function findStuckCalls(
  { store, rulebook }: Services,
  calls: readonly Call[],
  expectsToWait: boolean,
): Promise<Map<Call, number[]>> {
  const stuck = new Map<Call, number[]>();
  const lockedReadsOf = (some: readonly Call[]): Read[] =>
    declareReads(rulebook, some, new Rows())
      .takeReads()
      .filter(({ index }) => isLocked(index));
  const reads = lockedReadsOf(calls);
  // Only a dirty read tells a key that is being inserted from one that is unused.
  const seen = await store
    .transact({ timeoutMs: ROUND_TIMEOUT_MS, expectsToWait, dirty: true }, async (tx) => ({
      all: await tx.read(NO_SHARDS, reads, "none"),
      free: await tx.read(shardsOf(calls), reads, "skip_locked"),
    }))
    .catch(() => null);
  if (!seen) return stuck;

  const existing = namesOf(seen.all.found);
  const free = namesOf([...seen.free.found, { index: rulebook.tables.shards, rows: seen.free.shards }]);
  const isTaken = (name: string): boolean => existing.has(name) && !free.has(name);
  for (const call of calls) {
    const wanted = [...shardsOf([call])];
    const onShards = wanted.filter(([itemId, shards]) =>
      [...shards].some((shard) => !free.has(nameOf(rulebook.tables.shards, { itemId, shard }))),
    );
    const onRow = lockedReadsOf([call]).some(({ index, keys }) => keys.some((key) => isTaken(nameOf(index, key))));
    const items = onShards.length === 0 && onRow ? wanted.slice(0, 1) : onShards;
    if (items.length > 0)
      stuck.set(
        call,
        items.map(([itemId]) => itemId),
      );
  }
  return stuck;
}
