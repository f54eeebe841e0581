import type { StoredReservation } from "../domain/records.js";
import type { Pool } from "../mysql/pool.js";
import { findOverdueHolds } from "../mysql/reservation-queries.js";
import { changeOf } from "./reservations.js";
import type { WritePath } from "./write-path.js";

const PAGE_SIZE = 1000;
/** Short, so that holds on a blocked item delay those behind them only once in a sweep. */
const WAIT_MS = 500;

/** One sweep over the overdue holds. What it has to skip, the next sweep finds again. */
export async function expireHolds(
  pool: Pool,
  writePath: WritePath,
  pageSize: number,
  signal: AbortSignal,
): Promise<void> {
  const limit = Math.min(pageSize, PAGE_SIZE);
  const stuckCarts = new Set<string>();
  const cartOf = (hold: StoredReservation): string => hold.lines.map((line) => line.sku).join("\n");
  let failure: unknown;
  let page: StoredReservation[] = [];
  do {
    page = await pool.one(findOverdueHolds(page.at(-1), limit));
    const expiring = page
      .filter((hold) => !stuckCarts.has(cartOf(hold)))
      .map(async (hold) => {
        try {
          const result = await writePath.submit(changeOf("expire", hold), WAIT_MS);
          if (!result.ok && result.code === "busy") stuckCarts.add(cartOf(hold));
        } catch (error) {
          failure = error;
        }
      });
    await Promise.all(expiring);
  } while (page.length === limit && !signal.aborted);
  if (failure) throw failure;
}
