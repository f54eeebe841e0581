import { changeOf } from "../domain/commands.js";
import { groupBy } from "../domain/group-by.js";
import { pairKey, type StoredReservation } from "../domain/records.js";
import { homeShard } from "../domain/routing.js";
import { findOverdueHolds } from "../mysql/lookup-queries.js";
import type { Pool } from "../mysql/pool.js";
import type { WritePath } from "./write-path.js";

const PAGE_SIZE = 1000;
/** Short, so that holds on a locked shard delay those behind them only once in a sweep. */
const WAIT_MS = 500;

/** One sweep over the overdue holds. What it has to skip, the next sweep finds again. */
export async function expireHolds(
  pool: Pool,
  writePath: WritePath,
  pageSize: number,
  signal: AbortSignal,
): Promise<void> {
  const limit = Math.min(pageSize, PAGE_SIZE);
  const lockedHomes = new Set<string>();
  let failure: unknown;
  let page: StoredReservation[] = [];
  do {
    page = await pool.one(findOverdueHolds(page.at(-1), limit));
    const items = await writePath.catalog.settingsOf(page.flatMap((hold) => hold.lines.map((line) => line.sku)));
    const homesOf = ({ lines, userId }: StoredReservation): string =>
      lines.map(({ sku }) => pairKey(sku, homeShard(userId, items.get(sku)?.shards ?? 1))).join("\n");
    const expiring = Array.from(groupBy(page, homesOf), async ([homes, holds]) => {
      if (lockedHomes.has(homes)) return;
      const results = await Promise.all(
        holds.map((hold) =>
          writePath.submit(changeOf(hold, { kind: "expire" }), WAIT_MS).catch((error: unknown) => {
            failure = error;
          }),
        ),
      );
      if (results.every((result) => result && !result.ok && result.code === "busy")) lockedHomes.add(homes);
    });
    await Promise.all(expiring);
  } while (page.length === limit && !signal.aborted);
  if (failure) throw failure;
}
