import { getTableColumns } from "drizzle-orm";
import { StoreFailure } from "../../../src/ledger/failure.js";
import { keyText } from "../../../src/ledger/tables.js";

const shapes = new Map();

/** What the twin knows of a table. It all comes from the product's own declarations. */
export function shapeOf(table) {
  if (!shapes.has(table)) {
    const columns = Object.entries(getTableColumns(table.storedIn));
    const fieldsThat = (test) => columns.filter(([, column]) => test(column)).map(([field]) => field);
    shapes.set(table, {
      unsigned: fieldsThat((column) => column.getSQLType().includes("unsigned")),
      autoIncrement: fieldsThat((column) => column.autoIncrement)[0],
    });
  }
  return shapes.get(table);
}

export function checkRow(table, row) {
  for (const field of shapeOf(table).unsigned) {
    if (row[field] < 0) throw new StoreFailure("statement", `${table.name}.${field} is out of range.`);
  }
  if (table.name === "unitOwners" && bitCount(row.owned) !== row.owners) {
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
  #byIndex = new Map();

  #of(index) {
    if (!this.#byIndex.has(index)) this.#byIndex.set(index, new Map());
    return this.#byIndex.get(index);
  }

  find(index, key) {
    return this.#of(index).get(keyText(index, key));
  }

  findOrAdd(index, key) {
    const [slots, text] = [this.#of(index), keyText(index, key)];
    let slot = slots.get(text);
    if (!slot) {
      slot = { index, committed: undefined, latest: undefined, holder: null, waiters: [] };
      slots.set(text, slot);
    }
    return slot;
  }

  /** Every row that anybody may see. */
  latestRows(table) {
    return [...this.#of(table).values()].flatMap(({ latest, committed }) => latest ?? committed ?? []);
  }

  committedRows(table) {
    const rows = [];
    for (const { committed } of this.#of(table).values()) if (committed) rows.push(committed);
    return rows;
  }
}
