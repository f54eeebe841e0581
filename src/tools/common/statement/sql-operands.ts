import { descend, type Expression, type Identifier, type Literal, type ObjectName, partsOf } from "./sql-tree.js";

/** `name` is in lower case, as MySQL ignores case in it. */
export type ColumnName = { table: string | null; name: string };

/** One side of a comparison. */
export type Operand = {
  /** The columns that it reads, subqueries aside. */
  columns: ColumnName[];
  /** The functions that it calls. */
  calls: string[];
  /** Whether it is one column and nothing else. */
  isColumn: boolean;
  isNumber?: boolean;
  isNull?: boolean;
  /** Its value, where the statement spells that out. */
  literal?: string | Buffer;
  collation?: string;
  /** A call of plain arguments, spelled as `plainExpression` spells an index's. */
  call?: string;
};

/** A placeholder, a variable or a subquery's result. */
export const UNKNOWN_VALUE: Operand = { columns: [], calls: [], isColumn: false };

/** The rows of an IN's subquery, of which there may be one or many. */
export const SUBQUERY_ROWS: Operand = { ...UNKNOWN_VALUE };

export function columnOperand(table: string | null, name: string): Operand {
  return { columns: [{ table, name: name.toLowerCase() }], calls: [], isColumn: true };
}

export function operandOf(expression: Expression): Operand {
  const { Nested, Prefixed, Collate, Value, UnaryOp, BinaryOp } = expression;
  if (Nested) return operandOf(Nested);
  if (Prefixed) return operandOf(Prefixed.value);
  if (Value) return { ...UNKNOWN_VALUE, ...(Value.value === "Null" ? { isNull: true } : literalOf(Value.value)) };
  const columns = columnsIn(expression);
  const isColumn = columns.length === 1 && Boolean(expression.Identifier ?? expression.CompoundIdentifier);
  const calls = [...descend(expression, isSubquery)].flatMap(([key, node]) =>
    key === "Function" ? partsOf((node as { name: ObjectName }).name).slice(-1) : [],
  );
  const operand = { columns, calls: calls.map((name) => name.toLowerCase()), isColumn, call: spell(expression) };
  if (Collate) return { ...operand, collation: partsOf(Collate.collation).join().toLowerCase() };
  const isSum = /^(Plus|Minus|Multiply|Divide)$/.test(BinaryOp?.op ?? "") && !("Interval" in (BinaryOp?.right ?? {}));
  return { ...operand, isNumber: isSum || UnaryOp?.op === "Minus" };
}

export function isConstant({ columns }: Operand): boolean {
  return columns.length === 0;
}

function literalOf(value: Literal): Partial<Operand> {
  if (value.Number) return { isNumber: true, literal: value.Number[0] };
  if (value.Boolean !== undefined) return { isNumber: true, literal: value.Boolean ? "1" : "0" };
  if (value.HexStringLiteral !== undefined) return { literal: Buffer.from(value.HexStringLiteral, "hex") };
  return { literal: value.SingleQuotedString ?? value.DoubleQuotedString };
}

function isSubquery(key: string): boolean {
  return key === "Subquery" || key === "subquery";
}

function columnsIn(expression: Expression): ColumnName[] {
  // The names of functions, collations and character sets are identifiers too.
  const nodes = descend(expression, (key) => isSubquery(key) || ["name", "collation", "charset"].includes(key));
  return [...nodes].flatMap(([key, node]) => {
    if (key !== "Identifier" && key !== "CompoundIdentifier") return [];
    const path = [node as Identifier | Identifier[]].flat().map(({ value }) => value);
    const [name = "", table = null] = path.toReversed();
    const isValue = path[0]?.startsWith("@") || /^(utc_(timestamp|date|time)|current_user)$/i.test(name);
    return isValue ? [] : [{ table, name: name.toLowerCase() }];
  });
}

function spell(expression: Expression): string | undefined {
  if (expression.Value) return operandOf(expression).literal?.toString();
  if (!expression.Function) return (expression.Identifier ?? expression.CompoundIdentifier?.at(-1))?.value;
  const { name, args } = expression.Function;
  const spelled = (args.List?.args ?? []).map(({ Unnamed }) => Unnamed?.Expr && spell(Unnamed.Expr));
  return spelled.includes(undefined) ? undefined : plainExpression(`${partsOf(name).join(".")}(${spelled.join()})`);
}

/** Drops the quoting that MySQL adds when it stores the expression of an index. */
export function plainExpression(text: string): string {
  return text.replace(/_\w+(?=\\?')|[`'\\\s]/g, "").toLowerCase();
}
