import { setTimeout as sleep } from "node:timers/promises";
import { changeOf } from "../domain/commands.js";
import { groupBy } from "../domain/group-by.js";
import { pairKey } from "../domain/records.js";
import { homeShard } from "../domain/routing.js";
import { findLatestOverdueHolds, findOverdueHolds, type OverdueHold } from "../mysql/lookup-queries.js";
import type { Pool } from "../mysql/pool.js";
import type { WritePath } from "./write-path.js";

const PAGE_SIZE = 1000;
/** Short, so that holds on a locked shard delay those behind them only once in a sweep. */
const WAIT_MS = 500;
/** A long sweep looks this often at the holds that have lapsed last, so that a flood of older ones does not delay them. */
const LATEST_EVERY_MS = 400;
const PROGRESS_EVERY_MS = 700;

/** One sweep over the overdue holds. What it has to skip, the next sweep finds again. */
export async function expireHolds(
  pool: Pool,
  writePath: WritePath,
  pageSize: number,
  signal: AbortSignal,
): Promise<void> {
  const limit = Math.min(pageSize, PAGE_SIZE);
  const sweep = new Sweep(writePath);
  let latestAt = performance.now();
  let page = await pool.one(findOverdueHolds(undefined, limit));
  const oldestId = page[0]?.id;
  while (page.length > 0 && !signal.aborted) {
    const [expired, next] = await Promise.all([
      sweep.expire(page),
      page.length < limit ? [] : pool.one(findOverdueHolds(page.at(-1), limit)),
    ]);
    if (next.length > 0 && expired < limit / 2 && (await giveWay(pool, oldestId, signal))) break;
    if (next.length > 0 && performance.now() - latestAt > LATEST_EVERY_MS) {
      await sweep.expire(await pool.one(findLatestOverdueHolds(Math.ceil(limit / 4))));
      latestAt = performance.now();
    }
    page = next;
  }
  if (sweep.failure) throw sweep.failure;
}

/**
 * While the oldest overdue hold keeps changing, another process is working through the flood, and two would only queue
 * for the same rows. Returns whether it has waited.
 */
async function giveWay(pool: Pool, oldestId: string | undefined, signal: AbortSignal): Promise<boolean> {
  let previous = oldestId;
  while (!signal.aborted) {
    const [oldest] = await pool.one(findOverdueHolds(undefined, 1));
    if (!oldest || oldest.id === previous) break;
    previous = oldest.id;
    await sleep(PROGRESS_EVERY_MS, undefined, { signal }).catch(() => {});
  }
  return previous !== oldestId;
}

class Sweep {
  failure: unknown;
  private readonly lockedHomes = new Set<string>();

  constructor(private readonly writePath: WritePath) {}

  /** Returns how many of the holds this call has ended. */
  async expire(page: readonly OverdueHold[]): Promise<number> {
    const items = await this.writePath.catalog.settingsOf(page.flatMap((hold) => hold.lines.map((line) => line.sku)));
    const homesOf = ({ lines, userId }: OverdueHold): string =>
      lines.map(({ sku }) => pairKey(sku, homeShard(userId, items.get(sku)?.shards ?? 1))).join("\n");
    let expired = 0;
    const expiring = Array.from(groupBy(page, homesOf), async ([homes, holds]) => {
      if (this.lockedHomes.has(homes)) return;
      const results = await Promise.all(
        holds.map((hold) =>
          this.writePath.submit(changeOf(hold, { kind: "expire" }), WAIT_MS).catch((error: unknown) => {
            this.failure = error;
          }),
        ),
      );
      if (results.every((result) => result && !result.ok && result.code === "busy")) this.lockedHomes.add(homes);
      expired += results.filter((result) => result?.ok).length;
    });
    await Promise.all(expiring);
    return expired;
  }
}
