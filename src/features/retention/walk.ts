import type { Engine } from "../../engine/engine.js";
import type { Answer, Command, Result } from "../../ledger/command.js";
import { StockgateError } from "../../ledger/errors.js";
import type { Busy } from "../../ledger/refusals.js";
import type { Items } from "../../ledger/routing.js";
import { itemsBy } from "../../ledger/routing.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import type { Query } from "../../platform/mysql/query.js";
import type { FeedIndex } from "../feed/feed-index.js";
import type { Pace } from "../feed/pace.js";
import { findItems } from "../items/item-queries.js";
import type { Change } from "../sales/on-reservation.js";
import { changeOf } from "../sales/on-reservation.js";
import type { StoredReservation } from "../sales/reservation.js";
import { itemIdsOf } from "../sales/reservation.js";
import type { Filters } from "../sales/storage/find-reservations.js";
import { walkById } from "../sales/storage/find-reservations.js";

// What the jobs that end things share.

export const ROWS_AT_ONCE = 500;

/** Keeps a step brief, and its statements small, however large the carts are. */
const WEIGHT_AT_ONCE = 1000;

/** Reads on from each page's last row, until a page is empty. */
export async function* pagesOf<Row>(
  pace: Pace,
  pageAfter: (last: Row | undefined) => Query<Row[]>,
): AsyncGenerator<Row[]> {
  for (let last: Row | undefined; ; ) {
    const page = await pace.read(pageAfter(last));
    if (page.length === 0) return;
    last = page.at(-1);
    yield page;
  }
}

/** An item's or a user's reservations, a step's worth at a time. */
export async function* reservationsOf(
  pace: Pace,
  owner: Pick<Filters, "itemId"> | Pick<Filters, "userId">,
): AsyncGenerator<StoredReservation[]> {
  const lead = "itemId" in owner ? "itemId" : "userId";
  for await (const page of walkById((statement) => pace.read(statement), lead, owner)) {
    while (page.length > 0) {
      let weight = 0;
      const end = page.findIndex(({ lines }) => {
        for (const { units = [] } of lines) weight += 2 + units.length / 10;
        return weight >= WEIGHT_AT_ONCE;
      });
      yield page.splice(0, end < 0 ? page.length : end + 1);
    }
  }
}

/** As they are now. The catalog may not know yet that one has been archived. */
export async function itemsBehind(pool: ConnectionPool, found: readonly StoredReservation[]): Promise<Items> {
  const states = await pool.one(findItems([...new Set(found.flatMap(({ lines }) => itemIdsOf(lines)))]));
  return itemsBy(states.map(({ settings }) => settings));
}

/** What long work needs. Its steps are ordinary commands, sent at the index's pace. */
export type LongWork = FeedIndex & { engine: Engine };

/** Sends the commands in as few steps as the engine takes. Throws `busy` unless each has been decided. */
export async function runSteps<C extends Command>(
  { pace, engine }: LongWork,
  commands: readonly C[],
): Promise<Exclude<Result<C>, Busy>[]> {
  const results: Result<C>[] = [];
  for (let start = 0; start < commands.length; start += engine.maxWaiting) {
    const some = commands.slice(start, start + engine.maxWaiting);
    results.push(
      ...(await pace.step(() => Promise.all(some.map((command) => engine.submit(command, DEFAULT_WAIT_MS))))),
    );
    if (results.some((result: Answer) => !result.ok && result.code === "busy")) {
      throw new StockgateError(
        "busy",
        "The work is only partly done, since some rows are in use. Make the same call again.",
      );
    }
  }
  return results as Exclude<Result<C>, Busy>[];
}

/** Makes one change to each of the reservations. */
export function changeEach<C extends Change>(
  work: LongWork,
  page: readonly StoredReservation[],
  change: C,
): Promise<Exclude<Result<C>, Busy>[]> {
  return runSteps(
    work,
    page.map((each) => changeOf(each, change)),
  ) as Promise<Exclude<Result<C>, Busy>[]>;
}

export function countOf(results: readonly ({ count: number } | { ok: false })[]): number {
  return results.reduce((sum, result) => sum + ("count" in result ? result.count : 0), 0);
}
