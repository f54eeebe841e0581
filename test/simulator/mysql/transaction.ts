import { SHARDS } from "../../../src/features/items/tables.js";
import { StoreFailure } from "../../../src/ledger/failure.js";
import { isLocked } from "../../../src/ledger/tables.js";
import { RowLocks } from "./row-locks.js";
import { checkRow, copy, shapeOf } from "./tables.js";

const ascending = (a, b) => a - b;

/** A transaction as the server has it, at READ COMMITTED unless `dirty`. There are no gap locks at that level. */
export class Transaction {
  /** Why the server has ended it, if it has. */
  failure = null;
  /** What the shop's writer has stored. */
  orders = [];

  constructor(database, dirty = false) {
    Object.assign(this, { database, dirty, slots: database.slots, scheduler: database.scheduler });
    this.locks = new RowLocks(this.scheduler, () => this.rollBack(new StoreFailure("deadlock", "A deadlock.")));
    database.open.add(this);
  }

  async read(wanted, reads, locking) {
    const keys = [...wanted.keys()]
      .sort(ascending)
      .flatMap((itemId) => [...wanted.get(itemId)].sort(ascending).map((shard) => ({ itemId, shard })));
    const shards = await this.#select(SHARDS, keys, locking);
    const found = [];
    for (const { index, keys, scan } of reads) {
      if (scan) found.push(this.database.find({ index, scan }, this));
      else
        found.push({
          index,
          rows: await this.#select(index, inScanOrder(index, keys), isLocked(index) ? locking : "none"),
        });
    }
    return { shards, found, now: this.database.now };
  }

  async write(writes, waitMs) {
    const until = this.scheduler.now + (waitMs ?? Infinity);
    let firstId = 0;
    for (const write of writes) {
      const { table, op } = write;
      const [{ indexes }, { autoIncrement }] = [table, shapeOf(table)];
      for (const given of write.rows) {
        let row = given;
        if (op === "insert" && autoIncrement && row[autoIncrement] === undefined) {
          row = { ...row, [autoIncrement]: this.database.nextId(table) };
          if (write === writes[0]) firstId ||= row[autoIncrement];
        }
        const slot = this.slots.findOrAdd(table, row);
        if (!this.locks.tryTake(slot)) await this.#waitFor(slot, until);
        if (slot.latest && (op === "update" || op === "save")) {
          slot.latest = checkRow(table, changed(slot.latest, row, write));
          continue;
        }
        if (op === "update" || (op === "delete" && !slot.latest)) continue;
        const keyed = op === "delete" ? slot.latest : checkRow(table, row);
        for (const index of indexes) {
          const entry = this.slots.findOrAdd(index, keyed);
          if (!this.locks.tryTake(entry)) await this.#waitFor(entry, until);
          if (entry.latest && op !== "delete") throw new StoreFailure("duplicate", `A key of ${index.name} is taken.`);
          entry.latest = op === "delete" ? undefined : row;
        }
      }
    }
    return firstId;
  }

  commit() {
    this.database.orders.push(...this.orders);
    const changed = [...this.locks.held].filter((slot) => slot.committed !== slot.latest);
    this.database.onCommit(changed);
    for (const slot of changed) slot.committed = slot.latest;
    this.#end();
  }

  rollBack(failure = null) {
    this.failure ??= failure;
    this.orders = [];
    if (failure) this.locks.stopWaiting(failure);
    for (const slot of this.locks.held) slot.latest = slot.committed;
    this.#end();
  }

  #end() {
    for (const slot of this.locks.held) this.locks.release(slot);
    this.database.open.delete(this);
  }

  async #waitFor(slot, until) {
    await this.locks.waitFor(slot, until);
    if (this.failure) throw this.failure;
  }

  async #select(index, keys, locking) {
    if (this.failure) throw this.failure;
    if (locking === "none") return this.database.peek(index, keys, this);
    const { table } = index;
    const until = this.scheduler.now + locking;
    const rows = [];
    for (const key of keys) {
      let row = key;
      for (const step of index === table ? [table] : [index, table]) {
        const slot = row && this.slots.find(step, row);
        row = undefined;
        if (!slot?.committed && !slot?.latest) break;
        const wasHeld = slot.holder === this.locks;
        if (!this.locks.tryTake(slot)) {
          if (locking === "skip_locked") break;
          await this.#waitFor(slot, until);
        }
        row = slot.latest;
        if (!row && !wasHeld) this.locks.release(slot);
      }
      if (row) rows.push(copy(row));
    }
    return rows;
  }
}

/** MySQL goes through a list of single values in their order, and through a join in the order given. */
function inScanOrder(index, keys) {
  const [column, another] = index.key;
  return another ? keys : keys.toSorted((a, b) => (a[column] < b[column] ? -1 : 1));
}

function changed(stored, row, { columns, relative }) {
  const result = { ...stored };
  for (const column of columns) result[column] = relative ? stored[column] + row[column] : row[column];
  return result;
}
