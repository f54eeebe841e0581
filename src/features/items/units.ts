import { crc32 } from "node:zlib";
import { type Column, type SQL, sql } from "drizzle-orm";
import { StockgateError } from "../../ledger/errors.js";
import { isFailure } from "../../ledger/failure.js";
import type { ItemSettings } from "../../ledger/item.js";
import type { AnyRow } from "../../ledger/tables.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, select, waitAtMost, write } from "../../platform/mysql/query.js";
import { writeRows } from "../../platform/mysql/row-queries.js";
import type { Session } from "../../platform/mysql/session.js";
import { Bitmap } from "../seats/bitmap.js";
import { digestOf } from "../seats/codes.js";
import { CODES, codes, REMOVED_CODES, UNIT_STATES, UNITS, unitStates, units } from "../seats/tables.js";
import type { Availability, Unit, UnitPlan } from "../seats/types.js";
import { ITEMS, items } from "./tables.js";

const UNITS_TO_WRITE = 2000;
const UNITS_TO_READ = 10_000;
/** Far longer than another `items.adjust` keeps its new rows locked. */
const ADDING_ROUND_MS = 500;

/** For a new item. `session` must be in a transaction. */
export async function storeUnits(
  session: Session,
  item: Pick<ItemSettings, "id" | "secret">,
  added: readonly Unit[],
  onWritten?: (units: number) => void,
): Promise<void> {
  const free = new Bitmap();
  for (const ordinal of added.keys()) free.set(ordinal, true);
  const states = { itemId: item.id, free: free.toBase64(added.length), removed: new Bitmap().toBase64(added.length) };
  await session.all(writeRows({ table: UNIT_STATES, op: "insert", rows: [states], columns: [] }));
  await insertUnits(session, item, added, 0, onWritten);
}

/** Fails as a duplicate if some item has one of the secret ones. */
export async function insertUnits(
  session: Session,
  { id: itemId, secret }: Pick<ItemSettings, "id" | "secret">,
  added: readonly Unit[],
  firstOrdinal: number,
  onWritten?: (units: number) => void,
): Promise<void> {
  for (let start = 0; start < added.length; start += UNITS_TO_WRITE) {
    const rows = added
      .slice(start, start + UNITS_TO_WRITE)
      .map((unit, at) => ({ ...unit, itemId, ordinal: firstOrdinal + start + at }));
    // In order, so that two who race for the same codes meet at the first.
    const digests = secret ? rows.map(({ id }) => digestOf(id)).sort() : [];
    await session.all([
      ...writeRows({ table: UNITS, op: "insert", rows, columns: [] }),
      ...writeRows({
        table: REMOVED_CODES,
        op: "delete",
        rows: digests.map((digest) => ({ digest, removed: true })),
        columns: [],
      }),
      ...writeRows({ table: CODES, op: "insert", rows: digests.map((digest) => ({ digest, itemId })), columns: [] }),
    ]);
    onWritten?.(rows.length);
  }
}

/**
 * An import that is adding to the item has its next row, and any import the rows of its codes. A round would wait for
 * those while it holds up the buyers.
 */
export async function refuseWhileUnitsArrive(
  pool: ConnectionPool,
  sku: string,
  added: readonly { id: string }[],
): Promise<void> {
  const ofItem = (column: Column): SQL => sql`(select ${column} from ${items} where live_sku = ${sku})`;
  const lockNextRow = write(sql`select ${sql.raw(waitAtMost(ADDING_ROUND_MS, 1))} 1 from ${units}
    where item_id = ${ofItem(items.id)} and ordinal = ${ofItem(items.unitCount)} for update`);
  const lockCodes =
    write(sql`select ${sql.raw(waitAtMost(ADDING_ROUND_MS, added.length))} 1 from ${codes} force index (primary)
    where ${ofItem(items.secret)} and digest in (${list(added.map(({ id }) => digestOf(id)))}) for share`);
  await pool
    .read((session) => session.all([lockNextRow, lockCodes]))
    .catch((error: unknown) => {
      if (!isFailure(error, "lock_wait")) throw error;
      throw new StockgateError(
        "busy",
        "An import is adding units to the item, or has these codes. Try again when it has ended.",
      );
    });
}

export type UnitFigures = Pick<ItemSettings, "id" | "sku" | "secret"> & {
  count: number;
  free: Bitmap;
  removed: Bitmap;
  removedCount: number;
  version: string;
};

/** Of those items that have units. */
export function findUnitFigures(skus: readonly string[], ids: readonly number[] = []): Query<UnitFigures[]> {
  return select(
    sql`select id, sku, secret, unit_count, plan_token, free, removed from ${items}
      join ${unitStates} on item_id = id where ${ids.length > 0 ? sql`id in (${list(ids)})` : sql`live_sku in (${list(skus)})`}`,
    (row: AnyRow & { free: string; removed: string }) => {
      const { id, sku, secret, unitCount, planToken } = layoutOf(ITEMS).read(row);
      const [count, removed] = [unitCount as number, new Bitmap(row.removed)];
      const removedCount = removed.countBelow(count);
      // The token has a checksum of the ids, from which a short code could be worked out.
      const version = `${secret ? id : planToken}-${count}-${crc32(removed.toBase64(count))}`;
      return { id, sku, secret, count, free: new Bitmap(row.free), removed, removedCount, version };
    },
  );
}

/** A removed unit keeps its ordinal, but is in no plan that a caller sees. */
export function toAvailability({ free, removed, count, removedCount, version }: UnitFigures): Availability {
  if (removedCount === 0) return { free: free.toBase64(count), version };
  const shown = new Bitmap();
  for (let [ordinal, at] = [0, 0]; ordinal < count; ordinal++)
    if (!removed.has(ordinal)) shown.set(at++, free.has(ordinal));
  return { free: shown.toBase64(count - removedCount), version };
}

/** By ordinal. Secret and removed ones too, so this is not for callers. */
export async function readUnits(pool: ConnectionPool, { id, count }: UnitFigures): Promise<Unit[]> {
  const found: Unit[] = [];
  for (let start = 0; start < count; start += UNITS_TO_READ) {
    const statement = sql`select * from ${units} where item_id = ${id}
      and ordinal >= ${start} and ordinal < ${Math.min(count, start + UNITS_TO_READ)} order by ordinal`;
    const rows = await pool.one(select(statement, layoutOf(UNITS).read));
    for (const { itemId: _itemId, ordinal: _ordinal, ...unit } of rows) found.push(unit);
  }
  return found;
}

export async function readPlan(pool: ConnectionPool, sku: string): Promise<UnitPlan | null> {
  const [figures] = await pool.one(findUnitFigures([sku]));
  if (!figures) return null;
  const all = figures.secret ? [] : await readUnits(pool, figures);
  return { units: all.filter((_, ordinal) => !figures.removed.has(ordinal)), version: figures.version };
}
