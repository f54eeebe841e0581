import { sql } from "drizzle-orm";
import { StockgateError } from "../../ledger/errors.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { list, select } from "../../platform/mysql/query.js";
import { codeTaken, digestOf, mayBeCode } from "../seats/codes.js";
import { codes } from "../seats/tables.js";
import type { Unit } from "../seats/types.js";
import { items } from "./tables.js";

const CODES_AT_ONCE = 2000;

/** `at` is the index of a unit. `holder` is null once that item has been archived. A `removed` code is free to take. */
export type TakenCode = { at: number; holder: string | null; removed: boolean };
type CodeRow = { digest: string; sku: string | null; removed: number };

export function* digestPages(units: readonly { id: string }[]): Generator<{ start: number; digests: string[] }> {
  for (let start = 0; start < units.length; start += CODES_AT_ONCE)
    yield { start, digests: units.slice(start, start + CODES_AT_ONCE).map(({ id }) => digestOf(id)) };
}

/** Those of the units whose ids are or were the codes of some item. */
export async function* findTakenCodes(
  pool: ConnectionPool,
  units: readonly { id: string }[],
): AsyncGenerator<TakenCode> {
  for (const { start, digests } of digestPages(units)) {
    const statement = sql`select digest, sku, removed from ${codes}
      left join ${items} on id = item_id and live_sku is not null where digest in (${list(digests)})`;
    const holders = new Map(await pool.one(select(statement, (row: CodeRow) => [row.digest, row] as const)));
    for (const [at, digest] of digests.entries()) {
      const row = holders.get(digest);
      if (row) yield { at: start + at, holder: row.sku, removed: Boolean(row.removed) };
    }
  }
}

/** For a new item that is not secret, whose units therefore meet no key that would refuse them. */
export async function refuseExposedCodes(pool: ConnectionPool, units: readonly Unit[]): Promise<void> {
  const placeless = units.filter(mayBeCode);
  for await (const { at, removed } of findTakenCodes(pool, placeless))
    if (!removed) throw codeTaken("units", units.indexOf(placeless[at] as Unit));
}

/** Explains why MySQL has refused the codes of a new item. */
export async function refuseTakenCodes(pool: ConnectionPool, units: readonly { id: string }[]): Promise<never> {
  for await (const { at, removed } of findTakenCodes(pool, units)) if (!removed) throw codeTaken("units", at);
  throw new StockgateError("busy", "Another item had one of the codes a moment ago. Nothing was changed; try again.");
}
