import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "../domain/group-by.js";
import { pairKey, type StoredReservation } from "../domain/records.js";
import { homeShard } from "../domain/routing.js";
import { findLatestOverdueHolds, findOverdueHolds } from "../mysql/lookup-queries.js";
import type { Pool } from "../mysql/pool.js";
import { changeOf } from "./reservations.js";
import type { WritePath } from "./write-path.js";

const PAGE_SIZE = 1000;
/** Short, so that holds on a locked shard delay those behind them only once in a sweep. */
const WAIT_MS = 500;
/** A long sweep looks this often at the holds that have lapsed last, so that a flood of older ones does not delay them. */
const LATEST_EVERY_MS = 400;
const PROGRESS_EVERY_MS = 500;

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
  while (page.length > 0 && !signal.aborted) {
    const [forestalled, next] = await Promise.all([
      sweep.expire(page),
      page.length < limit ? [] : pool.one(findOverdueHolds(page.at(-1), limit)),
    ]);
    if (forestalled > PAGE_SIZE / 2) {
      await giveWay(pool, signal);
      break;
    }
    if (next.length > 0 && performance.now() - latestAt > LATEST_EVERY_MS) {
      await sweep.expire(await pool.one(findLatestOverdueHolds(Math.ceil(limit / 4))));
      latestAt = performance.now();
    }
    page = next;
  }
  if (sweep.failure) throw sweep.failure;
}

/** Another process is working through the same flood, and two would only queue for the same rows. Waits while it gets on. */
async function giveWay(pool: Pool, signal: AbortSignal): Promise<void> {
  let previous: string | undefined;
  while (!signal.aborted) {
    const [oldest] = await pool.one(findOverdueHolds(undefined, 1));
    if (!oldest || oldest.id === previous) return;
    previous = oldest.id;
    await sleep(PROGRESS_EVERY_MS, undefined, { signal }).catch(() => {});
  }
}

class Sweep {
  failure: unknown;
  private readonly lockedHomes = new Set<string>();

  constructor(private readonly writePath: WritePath) {}

  /** Returns how many of the holds somebody else had ended first. */
  async expire(page: readonly StoredReservation[]): Promise<number> {
    const items = await this.writePath.catalog.settingsOf(page.flatMap((hold) => hold.lines.map((line) => line.sku)));
    const homesOf = ({ lines, userId }: StoredReservation): string =>
      lines.map(({ sku }) => pairKey(sku, homeShard(userId, items.get(sku)?.shards ?? 1))).join("\n");
    let forestalled = 0;
    const expiring = Array.from(groupBy(page, homesOf), async ([homes, holds]) => {
      if (this.lockedHomes.has(homes)) return;
      const results = await Promise.all(
        holds.map((hold) =>
          this.writePath.submit(changeOf(hold, { kind: "expire" }), WAIT_MS).catch((error: unknown) => {
            this.failure = error;
          }),
        ),
      );
      const codes = results.map((result) => result && !result.ok && result.code);
      if (codes.every((code) => code === "busy")) this.lockedHomes.add(homes);
      forestalled += codes.filter((code) => code === "invalid_state").length;
    });
    await Promise.all(expiring);
    return forestalled;
  }
}
