import type { AnyRow, Found, Index, Read, Scan, Write } from "../../ledger/tables.js";
import { keyText } from "../../ledger/tables.js";
import { type Layout, layoutOf } from "./layout.js";
import { type Query, waitAtMost } from "./query.js";

// Any table's rows, by key. The statements are plain text, since Drizzle's builder would cost more than a sale does.
// Each names its index: on a small table the optimiser would rather scan, and so wait for other items' rows.

/** How long to wait for a locked row in milliseconds, or what to do instead. */
export type RowLocking = number | "skip_locked" | "nowait" | "none";
const LOCK_OPTIONS = { skip_locked: "skip locked", nowait: "nowait" };

/** A table's own statements. Each is given the usual one, which it may keep, and the database's salt for digests. */
export type Statements = {
  /** The `from` and `where` that have the rows with these keys as `stored_row`, and what to select. Null for the usual. With `findsMore`, rows with other keys are left out. */
  locate?(read: Read, salt?: string): { from: string; where: string; columns?: string; findsMore?: boolean } | null;
  /** From a row as the driver returns it. */
  read?(raw: AnyRow): AnyRow;
  write(write: Write, usual: () => string, salt?: string): (string | null)[];
};

/** One field of some rows. `constant` is its SQL if it is the same in them all. */
type Values = { column: string; constant: string | null; literalIn(row: AnyRow): string };

function valuesOf(layout: Layout, fields: readonly string[], rows: readonly AnyRow[]): Values[] {
  return fields.map((field) => {
    const literalOf = layout.literalOf(field);
    // A value that repeats the last is not converted again, and in a rush most do.
    let last = rows[0]?.[field];
    let literal = literalOf(last);
    const literalIn = (row: AnyRow): string => {
      if (row[field] !== last) literal = literalOf(row[field]);
      last = row[field];
      return literal;
    };
    const isConstant = rows.every((row) => row[field] === last);
    return { column: layout.columnOf(field), constant: isConstant ? literal : null, literalIn };
  });
}

function tuples(prefix: string, values: readonly Values[], rows: readonly AnyRow[]): string {
  const texts = rows.map((row) => {
    let text = (values[0] as Values).literalIn(row);
    for (let at = 1; at < values.length; at++) text += `,${(values[at] as Values).literalIn(row)}`;
    return text;
  });
  return `${prefix}(${texts.join(`),${prefix}(`)})`;
}

const columnsOf = (values: readonly Values[]): string => values.map(({ column }) => column).join(", ");
const given = (values: readonly Values[], rows: readonly AnyRow[]): string =>
  `(values ${tuples("row", values, rows)}) as given (${columnsOf(values)})`;

/** A column that is the same in all rows is sent once, which spares both this process and MySQL's parser. */
const sourceOf = ({ column, constant }: Values): string => constant ?? `given.${column}`;

/** The stored rows with these rows' keys, as `stored_row`. `more` are other values to have beside each, in `given`. */
function rowsWith(
  index: Index,
  rows: readonly AnyRow[],
  more: readonly Values[] = [],
): { from: string; where: string } {
  const layout = layoutOf(index.table);
  const table = `${layout.name} as stored_row force index (${index.storedAs})`;
  const key = valuesOf(layout, index.key, rows);
  const [only] = key;
  if (only && key.length + more.length === 1) {
    return { from: table, where: `where stored_row.${only.column} in (${rows.map(only.literalIn).join(",")})` };
  }
  // For keys of several columns, a join is faster than IN.
  const same = key.map(({ column }) => `stored_row.${column} = given.${column}`).join(" and ");
  return { from: `${given([...key, ...more], rows)} straight_join ${table} on ${same}`, where: "" };
}

function scanRows(index: Index, { equal, atLeast = {}, atMost = {}, orderBy, limit }: Scan): string {
  const layout = layoutOf(index.table);
  const term = (field: string, operator: string, values: readonly unknown[]): string =>
    `${layout.columnOf(field)} ${operator} (${values.map(layout.literalOf(field)).join()})`;
  const terms = [
    ...Object.entries(equal).map(([field, values]) => term(field, "in", values)),
    ...Object.entries(atLeast).map(([field, value]) => term(field, ">=", [value])),
    ...Object.entries(atMost).map(([field, value]) => term(field, "<=", [value])),
  ];
  return `select * from ${layout.name} force index (${index.table.scannedBy ?? "primary"}) where ${terms.join(" and ")}
    order by ${orderBy.map((field) => layout.columnOf(field)).join()} limit ${limit}`;
}

export function readRows<Row extends AnyRow>(
  { index, keys, scan }: Read<Row>,
  locking: RowLocking,
  salt?: string,
): Query<Found<Row>> {
  const statements = index.table.statements as Statements | undefined;
  const toRow = (statements?.read ?? layoutOf(index.table).read) as (raw: AnyRow) => Row;
  const read = (rows: unknown): Found<Row> => ({ index, scan, rows: (rows as AnyRow[]).map(toRow) });
  if (scan) return { sql: scanRows(index, scan), read };
  if (keys.length === 0) return { sql: null, read };
  const own = statements?.locate?.({ index, keys }, salt);
  const { from, where } = own ?? rowsWith(index, keys);
  const [hint, option] = typeof locking === "number" ? [waitAtMost(locking, keys.length), ""] : ["", locking];
  const lock =
    option === "none" ? "" : `for update ${own ? "" : "of stored_row"} ${LOCK_OPTIONS[option as "nowait"] ?? ""}`;
  const readWanted = (raw: unknown): Found<Row> => {
    const { rows } = read(raw);
    const wanted = new Set(rows.length > 0 ? keys.map((key) => keyText(index, key)) : []);
    return { index, rows: rows.filter((row) => wanted.has(keyText(index, row))) };
  };
  const sql = `select ${hint} ${own?.columns ?? "stored_row.*"} from ${from} ${where} ${lock}`;
  return { sql, read: own?.findsMore ? readWanted : read };
}

/** Each statement reads the id that MySQL gave to a new row. */
export function writeRows(write: Write, salt?: string): Query<number>[] {
  if (write.rows.length === 0) return [];
  const usual = (): string => STATEMENTS[write.op](layoutOf(write.table), write);
  const statements = (write.table.statements as Statements | undefined)?.write(write, usual, salt) ?? [usual()];
  return statements.map((sql) => ({ sql, read: (result) => (result as { insertId?: number }).insertId ?? 0 }));
}

const STATEMENTS: Record<Write["op"], (layout: Layout, write: Write) => string> = {
  insert(layout, { rows }) {
    const values = valuesOf(layout, layout.fieldsOf(rows[0] as AnyRow), rows);
    const varying = values.filter(({ constant }) => constant === null);
    const isWorthSelecting = varying.length > 0 && values.length - varying.length > 2;
    const source = isWorthSelecting
      ? `select ${values.map(sourceOf).join(", ")} from ${given(varying, rows)}`
      : `values ${tuples("", values, rows)}`;
    return `insert into ${layout.name} (${columnsOf(values)}) ${source}`;
  },

  save(layout, { rows, columns, relative }) {
    const values = valuesOf(layout, layout.fieldsOf(rows[0] as AnyRow), rows);
    const changes = columns
      .map((field) => layout.columnOf(field))
      .map((column) => `${column} = ${relative ? `${layout.name}.${column} + ` : ""}given.${column}`);
    return `insert into ${layout.name} (${columnsOf(values)}) values ${tuples("", values, rows)} as given
      on duplicate key update ${changes.join(", ")}`;
  },

  update(layout, { table, rows, columns, relative }) {
    const values = valuesOf(layout, columns, rows);
    const varying = values.filter(({ constant }) => constant === null);
    const { from, where } = rowsWith(table, rows, varying);
    const changes = values.map((each) => {
      const column = `stored_row.${each.column}`;
      return `${column} = ${relative ? `${column} + ` : ""}${sourceOf(each)}`;
    });
    return `update ${from} set ${changes.join(", ")} ${where}`;
  },

  delete(_layout, { table, rows }) {
    const { from, where } = rowsWith(table, rows);
    return `delete stored_row from ${from} ${where}`;
  },
};
