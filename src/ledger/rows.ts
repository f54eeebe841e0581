import { KeyMap } from "./key-map.js";
import type { AnyRow, Found, Index, Read, Scan, Table, Write } from "./tables.js";
import { keyText } from "./tables.js";

type KeyOf<Row, Key extends string> = Pick<NoInfer<Row>, NoInfer<Key> & keyof Row>;

/** What a round has done to one table. */
class Changes {
  readonly inserted = new Set<AnyRow>();
  /** Each updated row, and a copy of it as it was read. */
  readonly updated = new Map<AnyRow, AnyRow>();
  readonly saved = new Map<string, AnyRow>();
  readonly removed = new Map<string, AnyRow>();
  /** Amounts to add to rows that were not read. */
  readonly added = new Map<string, AnyRow>();
}

/** A round's working copy of the rows that its commands asked for. It remembers what changed, for the round to write. */
export class Rows {
  private readonly known = new Map<Index, KeyMap>();
  private readonly wanted = new Map<Index, AnyRow[]>();
  private readonly changes = new Map<Table, Changes>();
  private readonly loaded: Found[] = [];
  /** By name. Null until they have been loaded. */
  private readonly scans = new Map<string, readonly AnyRow[] | null>();
  private readonly wantedScans: Read[] = [];
  private absent = 0;

  /** Whether keys were declared, the store had none but those that are always there, and the round has inserted the rest. */
  get areAllNew(): boolean {
    return this.known.size > 0 && this.absent === 0 && this.loaded.every(({ index }) => index.table.isAlwaysThere);
  }

  /** Declares a key, so that `find` may be asked for it. */
  want<Row extends AnyRow, Key extends string>(index: Index<Row, Key>, key: KeyOf<Row, Key>): void {
    const known = this.keysOf(index);
    if (known.find(key)) return;
    known.add(key, null);
    this.absent += 1;
    entryOf(this.wanted, index, Array<AnyRow>).push(key);
  }

  /** Declares a scan, so that `scanned` may be asked for it. */
  wantScan(table: Table, scan: Scan): void {
    if (!this.scans.has(scan.name)) this.wantedScans.push({ index: table, keys: [], scan });
    this.scans.set(scan.name, this.scans.get(scan.name) ?? null);
  }

  get hasUnread(): boolean {
    return this.wanted.size + this.wantedScans.length > 0;
  }

  /** The keys that were declared since the last call. Until `load` brings its row, a key counts as absent. */
  takeReads(): Read[] {
    const reads = Array.from(this.wanted, ([index, keys]) => ({ index, keys }));
    this.wanted.clear();
    return [...reads, ...this.wantedScans.splice(0)];
  }

  load(found: readonly Found[]): void {
    for (const { index, rows, scan } of found) {
      const own = rows.map((row) => this.adopt(index.table, row));
      if (scan) this.scans.set(scan.name, own);
      else if (own.length > 0) this.loaded.push({ index, rows: own });
    }
  }

  /** Throws for a key that was not declared, since calling it absent could sell a unit twice. */
  find<Row extends AnyRow, Key extends string>(index: Index<Row, Key>, key: KeyOf<Row, Key>): Row | undefined {
    const row = this.known.get(index)?.find(key)?.row;
    if (row === undefined) throw new Error(`A command read ${index.name} by a key that it had not declared.`);
    return (row ?? undefined) as Row | undefined;
  }

  /** Whether the key was declared, and has a row. */
  has<Row extends AnyRow, Key extends string>(index: Index<Row, Key>, key: KeyOf<Row, Key>): boolean {
    return Boolean(this.known.get(index)?.find(key)?.row);
  }

  hasScanned(name: string): boolean {
    return Boolean(this.scans.get(name));
  }

  scanned<Row extends AnyRow>(table: Table<Row>, name: string): Row[] {
    const rows = this.scans.get(name);
    if (!rows) throw new Error(`A command read ${table.name} by a scan that it had not declared.`);
    return rows as Row[];
  }

  loadedFrom<Row extends AnyRow>(table: Table<Row>): Row[] {
    return this.loaded.flatMap(({ index, rows }) => (index.table === table ? (rows as Row[]) : []));
  }

  /** The row as the store had it. Undefined for one that this round has inserted. */
  asRead<Row extends AnyRow>(table: Table<Row>, row: NoInfer<Row>): Row | undefined {
    const changes = this.changes.get(table);
    return changes?.inserted.has(row) ? undefined : ((changes?.updated.get(row) ?? row) as Row);
  }

  insert<Row extends AnyRow>(table: Table<Row>, row: NoInfer<Row>): void {
    entryOf(this.changes, table, Changes).inserted.add(row);
    this.enter(table, row);
  }

  /** `row` must be one that `find` gave. To change one of its keys, remove it and insert another. */
  update<Row extends AnyRow>(table: Table<Row>, row: NoInfer<Row>, values: Partial<NoInfer<Row>>): void {
    const { inserted, updated } = entryOf(this.changes, table, Changes);
    if (!inserted.has(row) && !updated.has(row)) updated.set(row, { ...row });
    Object.assign(row, values);
  }

  /** The row need not have been read. */
  remove<Row extends AnyRow, Key extends string>(table: Table<Row, Key>, key: KeyOf<Row, Key>): void {
    const { inserted, updated, removed } = entryOf(this.changes, table, Changes);
    const text = keyText(table, key);
    const row = this.known.get(table)?.find(key)?.row ?? [...inserted].find((each) => keyText(table, each) === text);
    if (!row || !inserted.delete(row)) removed.set(text, row ?? key);
    if (!row) return;
    updated.delete(row);
    for (const index of table.indexes) {
      const slot = this.known.get(index)?.find(row);
      if (slot?.row) [slot.row, this.absent] = [null, this.absent + 1];
    }
  }

  /** Inserts the row, or overwrites the one that has its primary key. */
  save<Row extends AnyRow>(table: Table<Row>, row: NoInfer<Row>): void {
    entryOf(this.changes, table, Changes).saved.set(keyText(table, row), row);
    const { absent } = this;
    this.enter(table, row);
    // Only an insert proves that its key was absent.
    this.absent = absent;
  }

  /** Adds to a row whose other columns are all numbers, or inserts it. It need not have been read. */
  add<Row extends AnyRow>(table: Table<Row>, amounts: NoInfer<Row>): void {
    const known = this.known.get(table)?.find(amounts)?.row;
    if (known) this.update(table, known as Row, sum(table, known, amounts) as Row);
    else if (known === null) this.insert(table, amounts);
    else {
      const [{ added }, text] = [entryOf(this.changes, table, Changes), keyText(table, amounts)];
      added.set(text, sum(table, added.get(text), amounts));
    }
  }

  writes(): Write[] {
    return [...this.changes].flatMap(([table, { inserted, updated, saved, removed, added }]): Write[] => {
      const [savedRows, addedRows] = [[...saved.values()], [...added.values()]];
      const [updatedRows, asRead] = [[...updated.keys()], [...updated.values()]];
      const isChanged = (column: string): boolean =>
        updatedRows.some((row, at) => row[column] !== asRead[at]?.[column]);
      const changed = valueColumns(table, updatedRows[0]).filter(isChanged);
      return [
        { table, op: "delete", rows: [...removed.values()], columns: [] },
        { table, op: "insert", rows: [...inserted], columns: [] },
        { table, op: "update", rows: changed.length > 0 ? updatedRows : [], columns: changed },
        { table, op: "save", rows: savedRows, columns: valueColumns(table, savedRows[0]) },
        { table, op: "save", rows: addedRows, columns: valueColumns(table, addedRows[0]), relative: true },
      ];
    });
  }

  private keysOf(index: Index): KeyMap {
    let known = this.known.get(index);
    if (!known) {
      known = new KeyMap(index.key);
      this.known.set(index, known);
    }
    return known;
  }

  /** A row is one object, however many keys and scans have led to it, so that no command changes it twice. */
  private adopt(table: Table, row: AnyRow): AnyRow {
    const own = this.keysOf(table).find(row)?.row ?? row;
    this.enter(table, own);
    return own;
  }

  /** Makes the row visible to whoever has declared one of its keys. */
  private enter(table: Table, row: AnyRow): void {
    for (const index of table.indexes) {
      const known = this.known.get(index);
      if (!known) continue;
      const slot = known.find(row);
      if (slot?.row === null) this.absent -= 1;
      if (slot) slot.row = row;
      else known.add(row, row);
    }
  }
}

function entryOf<Key, Value>(map: Map<Key, Value>, key: Key, Empty: new () => Value): Value {
  let value = map.get(key);
  if (!value) {
    value = new Empty();
    map.set(key, value);
  }
  return value;
}

function valueColumns({ key }: Table, row: AnyRow = {}): string[] {
  return Object.keys(row).filter((column) => !key.includes(column));
}

function sum(table: Table, before: AnyRow | undefined, amounts: AnyRow): AnyRow {
  if (!before) return amounts;
  const sums = valueColumns(table, amounts).map((column) => [column, Number(before[column]) + Number(amounts[column])]);
  return { ...before, ...Object.fromEntries(sums) };
}
