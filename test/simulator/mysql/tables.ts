import { getTableColumns } from "drizzle-orm";
import { StoreFailure } from "../../../src/domain/failure.js";
import { INDEXES, keyText } from "../../../src/domain/tables.js";
import * as schema from "../../../src/store/schema.js";

const DRIZZLE_TABLES = { ...schema };
const INDEX_NAMES = Object.keys(INDEXES);

/** What the twin knows of each table. It all comes from the product's own declarations. */
export const TABLES = Object.fromEntries(
  INDEX_NAMES.filter((index) => INDEXES[index].table === index).map((table) => {
    const columns = Object.entries(getTableColumns(DRIZZLE_TABLES[table]));
    const fieldsThat = (test) => columns.filter(([, column]) => test(column)).map(([field]) => field);
    const shape = {
      indexes: INDEX_NAMES.filter((index) => INDEXES[index].table === table),
      unsigned: fieldsThat((column) => column.getSQLType().includes("unsigned")),
      autoIncrement: fieldsThat((column) => column.autoIncrement)[0],
    };
    return [table, shape];
  }),
);

export function checkRow(table, row) {
  for (const field of TABLES[table].unsigned) {
    if (row[field] < 0) throw new StoreFailure("statement", `${table}.${field} is out of range.`);
  }
  if (table === "unitOwners" && bitCount(row.owned) !== row.owners) {
    throw new StoreFailure("statement", "A unit has not one owner.");
  }
  return row;
}

const bitCount = (value) => BigInt.asUintN(64, BigInt(value)).toString(2).replaceAll("0", "").length;

/** Several times faster than `structuredClone`, and rows hold only JSON. */
export function copy(value) {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copy);
  const copied = { ...value };
  for (const field in copied) if (typeof copied[field] === "object") copied[field] = copy(copied[field]);
  return copied;
}

/**
 * Each key of each index has a slot: its committed row, the row as the holder of its lock has left it, and the lock.
 * A second index's slot only leads to the primary key. Rows are replaced, never changed.
 */
export class Slots {
  #byIndex = new Map(INDEX_NAMES.map((index) => [index, new Map()]));

  find(index, key) {
    return this.#byIndex.get(index).get(keyText(index, key));
  }

  findOrAdd(index, key) {
    const [slots, text] = [this.#byIndex.get(index), keyText(index, key)];
    let slot = slots.get(text);
    if (!slot) {
      slot = { index, committed: undefined, latest: undefined, holder: null, waiters: [] };
      slots.set(text, slot);
    }
    return slot;
  }

  /** Every row that anybody may see. */
  latestRows(table) {
    return [...this.#byIndex.get(table).values()].flatMap(({ latest, committed }) => latest ?? committed ?? []);
  }

  committedRows(table) {
    const rows = [];
    for (const { committed } of this.#byIndex.get(table).values()) if (committed) rows.push(committed);
    return rows;
  }
}
