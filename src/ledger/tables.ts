/** A row or a key of any table. */
export type AnyRow = Readonly<Record<string, unknown>>;

/**
 * What a writer must hold before it changes a row. Each round takes these in this order: shards, and then the rows
 * that guard themselves.
 */
export type Guard =
  | "its own lock"
  | "the user's home shard"
  | "a shard of each of its items"
  | "all of the item's shards"
  | "its queue's row"
  | "the guard of its subject"
  | "its unique key";

/** A unique key of a table. */
export type Index<Row extends AnyRow = AnyRow, Key extends string = string> = {
  readonly name: string;
  readonly table: Table;
  readonly key: readonly [Key] | readonly [Key, Key];
  /** The store's name for it. */
  readonly storedAs: string;
  /** Never set. It carries the type. */
  readonly row?: Row;
};

type TableOptions<Key> = {
  name: string;
  /** The store's definition, which means nothing to the ledger. */
  storedIn: object;
  key: readonly [Key] | readonly [Key, Key];
  guard: Guard;
  /** The store's own statements for it, where its rows do not lie there one for one. */
  statements?: object;
  /** The index that scans go by, if not the primary key. */
  scannedBy?: string;
  /** Its rows exist whoever buys, so finding one does not show that a buyer has been here before. */
  isAlwaysThere?: true;
};

/** A table that rounds read or write. It is also its own primary key. */
export type Table<Row extends AnyRow = AnyRow, Key extends string = string> = Index<Row, Key> &
  Readonly<TableOptions<Key>> & {
    /** The primary key first. */
    readonly indexes: Index[];
  };

export function defineTable<Row extends AnyRow, Key extends keyof Row & string>(
  options: TableOptions<Key>,
): Table<Row, Key> {
  const indexes: Index[] = [];
  const table = { ...options, storedAs: "primary", indexes, toJSON: () => options.name } as unknown as Table<Row, Key>;
  indexes.push(Object.assign(table, { table }));
  return table;
}

export function defineIndex<Row extends AnyRow, Key extends keyof Row & string>(
  table: Table<Row>,
  options: Omit<Index<Row, Key>, "table" | "row">,
): Index<Row, Key> {
  const index = { ...options, table, toJSON: () => options.name };
  table.indexes.push(index);
  return index;
}

/** A round locks these rows as it reads them. */
export function isLocked({ table }: Index): boolean {
  return table.guard === "its own lock";
}

/** A key as the text that a Map takes. At most one of its parts can hold a line break, so no two keys share a text. */
export function keyText({ key: [first, second] }: Index, row: AnyRow): string {
  return second === undefined ? `${row[first]}` : `${row[first]}\n${row[second]}`;
}

/** A map key for a pair. `first` never holds a control character, so no two pairs share one. */
export function pairKey(first: string | number, second: string | number): string {
  return `${first}\n${second}`;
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
export type Read<Row extends AnyRow = AnyRow> = { index: Index<Row>; keys: readonly AnyRow[]; scan?: Scan };
export type Found<Row extends AnyRow = AnyRow> = { index: Index<Row>; rows: readonly Row[]; scan?: Scan | undefined };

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
