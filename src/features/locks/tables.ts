import { binary, index, mysqlTable } from "drizzle-orm/mysql-core";
import { exact, KEY, utcTime } from "../../platform/mysql/columns.js";
/** A row for each key that `withLock` or `once` has used lately. Locking the key is locking its row. */
export const locks = mysqlTable(
  "sg_locks",
  {
    /** A hash of the kind and the key. Keys that count upwards would all queue for the table's last gap. */
    digest: binary("digest", { length: 32 }).primaryKey(),
    /** For a person who is looking into a lock wait. */
    lockKey: exact("lock_key", KEY).notNull(),
    /** JSON, once a `once` has committed. */
    result: exact("result", { type: "mediumtext" }),
    storedAt: utcTime("stored_at"),
    keptUntil: utcTime("kept_until").notNull(),
  },
  (table) => [index("sg_locks_kept_until").on(table.keptUntil)],
);
