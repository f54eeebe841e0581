import { init, parse } from "@guanmingchiu/sqlparser-ts";
import { messageOf } from "../../../ledger/errors.js";
import { isBlank, type Token } from "../sql-tokens.js";

/** The statement is beyond the review. The message is the reason. */
export class Unreviewable extends Error {}

// The parts of the parser's tree that the review reads. The library's own types lag behind what it returns.
export type Identifier = { value: string };
export type ObjectName = { Identifier: Identifier }[];
export type Literal = { Number?: [string]; Boolean?: boolean; Placeholder?: string } & {
  [Kind in "SingleQuotedString" | "DoubleQuotedString" | "HexStringLiteral"]?: string;
};
export type Expression = {
  Identifier?: Identifier;
  CompoundIdentifier?: Identifier[];
  Value?: { value: Literal | "Null" };
  Nested?: Expression;
  Tuple?: Expression[];
  Prefixed?: { value: Expression };
  Collate?: { expr: Expression; collation: ObjectName };
  UnaryOp?: { op: string; expr: Expression };
  BinaryOp?: { left: Expression; op: string; right: Expression };
  Function?: { name: ObjectName; over?: object; args: { List?: { args: { Unnamed?: { Expr?: Expression } }[] } } };
  In?: { expr: Expression; target: { List?: Expression[]; Subquery?: Query }; negated: boolean };
  Exists?: { subquery: Query; negated: boolean };
  Between?: { expr: Expression; low: Expression; high: Expression; negated: boolean };
  Like?: { expr: Expression; pattern: Expression; negated: boolean };
  IsNull?: Expression;
};
export type IndexHint = { hint_type: "Force" | "Use" | "Ignore"; for_clause?: string; index_names: Identifier[] };
export type Relation = {
  Table?: { name: ObjectName; alias?: { name: Identifier }; index_directives: { MySql: IndexHint }[] };
  Derived?: { subquery: Query; alias?: { name: Identifier } };
  JsonTable?: { alias?: { name: Identifier } };
};
export type JoinRule = { On?: Expression; Using?: ObjectName[] } | "None" | "Natural";
export type From = { relation: Relation; joins: { relation: Relation; join_operator: Record<string, JoinRule> }[] };
export type Ordering = { expr: Expression; options: { sort?: string } };
export type Select = {
  distinct?: string | object;
  projection: {
    Wildcard?: object;
    QualifiedWildcard?: [{ ObjectName: ObjectName }];
    UnnamedExpr?: Expression;
    ExprWithAlias?: { expr: Expression; alias: Identifier };
  }[];
  select_modifiers?: { straight_join: boolean };
  from: From[];
  selection?: Expression;
  group_by: { Expressions?: [Expression[]] };
};
export type QueryBody = {
  Select?: Select;
  Query?: Query;
  SetOperation?: { left: QueryBody; right: QueryBody };
  Values?: { rows: { content: Expression[] }[] };
};
export type Query = {
  body: QueryBody;
  order_by?: { kind: { Expressions?: Ordering[] } };
  limit_clause?: Partial<Record<"LimitOffset" | "OffsetCommaLimit", { limit?: Expression }>>;
  locks: { lock_type: "Update" | "Share"; of?: ObjectName; nonblock?: string }[];
};
type Filtered = { selection?: Expression; order_by: Ordering[]; limit?: Expression };
export type Assignment = { target: { ColumnName: ObjectName }; value: Expression };
export type Update = Filtered & { table: From; assignments: Assignment[] };
export type Delete = Filtered & { tables: ObjectName[]; from: { WithFromKeyword?: From[] }; using?: From[] };
export type Insert = {
  table: { TableName: ObjectName };
  columns: ObjectName[];
  source?: Query;
  assignments: Assignment[];
  ignore: boolean;
  replace_into: boolean;
  on?: object;
};

/** The parser nests a level for each operator, and does not recover from running out of stack. */
const MAX_OPERATORS = 600;
const OPERATOR =
  /^(and|or|xor|union|except|intersect|minus|div|mod|is|in|between|member|collate|i?like|rlike|regexp|[-+*/%&|^=<>~!:[]+)$/i;
/** A join takes far more of its stack. MySQL itself joins at most 61 tables at once. */
const MAX_JOINS = 120;

/** Stands for the columns of `SET ?`, which a driver fills in from an object. */
export const UNKNOWN_COLUMNS = "unknown_columns";

/** MySQL's spellings that the parser lacks or misreads, and ones that it knows with the same locks. */
const RESPELLINGS: [RegExp, string][] = [
  [/ lock in share mode /gi, " for share "],
  [/^ (update|delete)( (low_priority|quick|ignore))+ /i, " $1 "],
  [/^ (insert|replace) (low_priority|high_priority|delayed) /i, " $1 "],
  [/ (timestampadd|timestampdiff) \( \w+ ,/gi, " $1 ( null ,"],
  [/ && /g, " and "],
  [/ \|\| /g, " or "],
  [/ ! /g, " not "],
  [/ mod (?!\()/gi, " % "],
  [/(?<! as| using) binary (?!\))/gi, " + "],
  [/ (in|values) \? /gi, " $1 ( ? ) "],
  [/ set \? /gi, ` set ${UNKNOWN_COLUMNS} = ? `],
  [/ into @\S+( , @\S+)* $/i, " "],
];

/** Returns the statement's tree, whose one key is its kind. */
export async function parseStatement(tokens: readonly Token[]): Promise<object> {
  refuseHiddenMeaning(tokens);
  if (tokens.filter(({ text }) => OPERATOR.test(text)).length > MAX_OPERATORS) {
    throw new Unreviewable(`It has more than ${MAX_OPERATORS} operators. Review a shorter form of it.`);
  }
  const text = respell(tokens);
  if ((text.match(/join\b/gi)?.length ?? 0) > MAX_JOINS) {
    throw new Unreviewable(`It has more than ${MAX_JOINS} joins. Review a shorter form of it.`);
  }
  await init();
  try {
    return Object(parse(text, "mysql")[0]);
  } catch (error) {
    const cause = messageOf(error).replace(/^sql parser error: | at Line: \d+, Column: \d+$/g, "");
    throw new Unreviewable(`The parser cannot read it (${cause}). Check its syntax, and the semicolon after it.`);
  }
}

function refuseHiddenMeaning(tokens: readonly Token[]): void {
  if (tokens[0]?.text.toLowerCase() === "delimiter") {
    throw new Unreviewable("Stored programs are not read. Copy their statements out, with ? for each variable.");
  }
  for (const { kind, text } of tokens) {
    if (kind === "unclosed")
      throw new Unreviewable("A quote or comment in it never closes, and takes the rest of the file.");
    if (kind === "executable")
      throw new Unreviewable("MySQL runs what is inside /*! */. Write that part as plain SQL.");
    if (kind === "hint" && /index|join_/i.test(text)) {
      throw new Unreviewable("An optimiser hint steers its plan. Write that as FORCE INDEX or STRAIGHT_JOIN.");
    }
  }
}

function respell(tokens: readonly Token[]): string {
  // Quoted text is set aside, so that no pattern can match inside it.
  const quoted: string[] = [];
  const pieces = tokens.map((token) => {
    if (isBlank(token) || token.kind === "hint") return " ";
    if (token.kind === "string" || token.kind === "name") return `'${quoted.push(token.text) - 1}'`;
    // printf's %d and %f give numbers, which matters against a text column.
    if (token.kind === "placeholder") return /^%.*[^sv]$/.test(token.text) ? " ( 0 + ? ) " : " ? ";
    return /^([(),!]|&&|\|\|)$/.test(token.text) ? ` ${token.text} ` : token.text;
  });
  return RESPELLINGS.reduce(
    (text, [ours, theirs]) => text.replace(ours, theirs),
    ` ${pieces.join("")} `.replace(/ +/g, " "),
  )
    .replace(/^ update (?:(?! set )[^()])*/i, (tables) => tables.replaceAll(" , ", " join "))
    .replace(/ for (update|share) of \S+( , \S+)+/gi, (clause, mode) => clause.replaceAll(" , ", ` for ${mode} of `))
    .replace(/'(\d+)'/g, (_, index) => quoted[Number(index)] ?? "");
}

/** Every key and value below the node, outermost first. */
export function* descend(node: unknown, skip?: (key: string) => boolean): Generator<[string, unknown]> {
  if (typeof node !== "object" || node === null) return;
  for (const [key, child] of Object.entries(node)) {
    if (key === "span" || skip?.(key)) continue;
    yield [key, child];
    yield* descend(child, skip);
  }
}

/** The nodes under this key that have this field, since a wrapper and its content can share a key. */
export function nodesOf<Node>(tree: unknown, wanted: string, field: string): Node[] {
  return [...descend(tree)].flatMap(([key, node]) => (key === wanted && field in Object(node) ? [node as Node] : []));
}

export function partsOf(name: ObjectName): string[] {
  return name.map((part) => part.Identifier.value);
}
