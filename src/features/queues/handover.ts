import { hasEnded } from "./settings.js";
import type { StoredQueue } from "./types.js";

/**
 * The queues that start when this one ends, and must move with that end so that its items are never unguarded. One that
 * has other items too is not put off, since those would then be unguarded.
 */
export function followersOf(
  queue: StoredQueue,
  endsAt: string | null,
  others: readonly StoredQueue[],
  now: string,
): StoredQueue[] {
  const before = queue.endsAt;
  if (before === null || endsAt === null || endsAt === before) return [];
  const isShared = (sku: string): boolean => queue.skus.includes(sku);
  return others.filter(
    (other) =>
      other.grants === queue.grants &&
      other.startsAt === before &&
      !hasEnded(other, now) &&
      (endsAt < before ? other.skus.some(isShared) : other.skus.every(isShared)),
  );
}
