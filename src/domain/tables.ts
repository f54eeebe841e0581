import type { StoredEntry, StoredQueue } from "./queues/types.js";
import type { ItemSettings, NewEvent, Shard, StoredReservation } from "./records.js";
import type { UnitBlock } from "./units/blocks.js";
import type { StoredUnit, UnitStates } from "./units/types.js";

/** The row of each table that a round can read or write. A name here is that of the table in `store/schema.ts`. */
export type Tables = {
  eventBatches: { id?: number; token: number; at: string; count: number; events: readonly NewEvent[] };
  reservations: StoredReservation;
  otherClaims: { itemId: number; reservationId: string };
  shards: Shard;
  items: Omit<ItemSettings, "rehearsal"> & { stock: number; writtenOff: number };
  userTotals: { itemId: number; userId: string; units: number };
  payments: { paymentId: string; reservationId: string; superseded: boolean };
  refunds: { reservationId: string; idempotencyKey: string; request: string; at: string };
  amendments: Tables["refunds"];
  adjustments: {
    itemId: number;
    idempotencyKey: string;
    delta: number;
    reason: string | null;
    unitsDigest: string | null;
    target: string | null;
    short: number | null;
    at: string;
  };
  queues: StoredQueue;
  entries: StoredEntry;
  units: StoredUnit;
  unitStates: UnitStates;
  unitOwners: UnitBlock;
  codes: { digest: string; itemId: number };
};

export type Table = keyof Tables;

type UniqueIndex = {
  [T in Table]: {
    table: T;
    key: readonly (keyof Tables[T])[];
    /** A round locks these rows as it reads them. Other rows are guarded by the locks on shards or on these. */
    locked?: true;
  };
}[Table];

/** The unique keys. A primary key has its table's name, and rounds write to the tables in this order. */
export const INDEXES = {
  eventBatches: { table: "eventBatches", key: ["id"] },
  reservations: { table: "reservations", key: ["id"], locked: true },
  reservationsByKey: { table: "reservations", key: ["userId", "idempotencyKey"], locked: true },
  otherClaims: { table: "otherClaims", key: ["itemId", "reservationId"] },
  shards: { table: "shards", key: ["itemId", "shard"] },
  items: { table: "items", key: ["id"] },
  userTotals: { table: "userTotals", key: ["itemId", "userId"] },
  payments: { table: "payments", key: ["paymentId", "reservationId"] },
  refunds: { table: "refunds", key: ["reservationId", "idempotencyKey"] },
  amendments: { table: "amendments", key: ["reservationId", "idempotencyKey"] },
  adjustments: { table: "adjustments", key: ["itemId", "idempotencyKey"] },
  queues: { table: "queues", key: ["name"], locked: true },
  entries: { table: "entries", key: ["queue", "userId"] },
  units: { table: "units", key: ["itemId", "ordinal"] },
  unitStates: { table: "unitStates", key: ["itemId"] },
  unitOwners: { table: "unitOwners", key: ["itemId", "firstOrdinal"] },
  codes: { table: "codes", key: ["digest"] },
} as const satisfies Record<string, UniqueIndex>;

export type Index = keyof typeof INDEXES;
export type RowIn<I extends Index> = Tables[(typeof INDEXES)[I]["table"]];
export type KeyOf<I extends Index> = Pick<RowIn<I>, (typeof INDEXES)[I]["key"][number] & keyof RowIn<I>>;

/** A row or a key of any table. */
export type AnyRow = Readonly<Record<string, unknown>>;

export function isLocked(index: Index): boolean {
  return "locked" in INDEXES[index];
}

/** A key as the text that a Map takes. At most one of its parts can hold a line break, so no two keys share a text. */
export function keyText(index: Index, row: AnyRow): string {
  const columns: readonly string[] = INDEXES[index].key;
  let text = `${row[columns[0] as string]}`;
  for (let at = 1; at < columns.length; at++) text += `\n${row[columns[at] as string]}`;
  return text;
}

/** The first rows of a table, in this order, whose columns have one of the values in `equal` and keep to the bounds. */
export type Scan = {
  /** By which a command asks for the result. */
  name: string;
  equal: Readonly<Record<string, readonly unknown[]>>;
  atLeast?: AnyRow;
  atMost?: AnyRow;
  orderBy: readonly string[];
  limit: number;
};

/** By `keys`, or else by `scan`, which never locks. */
export type Read = { index: Index; keys: readonly AnyRow[]; scan?: Scan };

export type Found = { index: Index; rows: readonly AnyRow[]; scan?: Scan | undefined };

/**
 * `insert` fails if a key is taken, and `save` overwrites that row instead. `update` and `delete` find their rows by
 * primary key. With `relative`, the numbers in `columns` are added to the stored ones.
 */
export type Write = {
  table: Table;
  op: "insert" | "save" | "update" | "delete";
  rows: readonly AnyRow[];
  /** What a `save` or an `update` changes in a row that exists. */
  columns: readonly string[];
  relative?: boolean;
};
