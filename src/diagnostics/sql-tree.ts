import { init, parse } from "@guanmingchiu/sqlparser-ts";
import { messageOf } from "../domain/errors.js";
import { isBlank, type Token } from "./sql-tokens.js";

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
  In?: { expr: Expression; target: { List?: Expression[] }; negated: boolean };
  Between?: { expr: Expression; low: Expression; high: Expression; negated: boolean };
  Like?: { expr: Expression; pattern: Expression; negated: boolean };
  IsNull?: Expression;
};
export type IndexHint = { hint_type: "Force" | "Use" | "Ignore"; for_clause?: string; index_names: Identifier[] };
export type Relation = {
  Table?: { name: ObjectName; alias?: { name: Identifier }; index_directives: { MySql: IndexHint }[] };
  Derived?: { alias?: { name: Identifier } };
  JsonTable?: { alias?: { name: Identifier } };
};
export type JoinRule = { On?: Expression; Using?: ObjectName[] } | "None" | "Natural";
export type From = { relation: Relation; joins: { relation: Relation; join_operator: Record<string, JoinRule> }[] };
export type Ordering = { expr: Expression; options: { sort?: string } };
export type Select = {
  projection: { Wildcard?: object; QualifiedWildcard?: [{ ObjectName: ObjectName }] }[];
  select_modifiers?: { straight_join: boolean };
  from: From[];
  selection?: Expression;
  group_by: { Expressions?: [Expression[]] };
};
export type QueryBody = { Select?: Select; Query?: Query; SetOperation?: { left: QueryBody; right: QueryBody } };
export type Query = {
  body: QueryBody;
  order_by?: { kind: { Expressions?: Ordering[] } };
  limit_clause?: Partial<Record<"LimitOffset" | "OffsetCommaLimit", { limit?: Expression }>>;
  locks: { lock_type: "Update" | "Share"; of?: ObjectName }[];
};
type Filtered = { selection?: Expression; order_by: Ordering[]; limit?: Expression };
export type Update = Filtered & { table: From; assignments: { target: { ColumnName: ObjectName } }[] };
export type Delete = Filtered & { tables: ObjectName[]; from: { WithFromKeyword?: From[] }; using?: From[] };
export type Insert = { table: { TableName: ObjectName } };

/** The parser nests a level for each operator, and does not recover from running out of stack. */
const MAX_OPERATORS = 600;
const OPERATOR = /^(and|or|xor|union|div|mod|is|like|[-+*/%&|^=<>]+)$/i;

/** MySQL's spellings that the parser lacks or misreads, and ones that it knows with the same locks. */
const RESPELLINGS: [RegExp, string][] = [
  [/ lock in share mode /gi, " for share "],
  [/^ (update|delete|insert|replace)( (low_priority|high_priority|quick|ignore))+ /i, " $1 "],
  [/ (timestampadd|timestampdiff) \( \w+ ,/gi, " $1 ( null ,"],
  [/ && /g, " and "],
  [/ \|\| /g, " or "],
  [/ ! /g, " not "],
  [/ mod (?!\()/gi, " % "],
  [/(?<! as| using) binary (?!\))/gi, " + "],
  [/(?<=^ update (?:(?! set )[^()])*) , /gi, " join "],
  [/ (in|values) \? /gi, " $1 ( ? ) "],
  [/ set \? /gi, " set fields = ? "],
  [/ into @\S+( , @\S+)* $/i, " "],
];

/** Returns the statement's tree, whose one key is its kind. */
export async function parseStatement(tokens: readonly Token[]): Promise<object> {
  if (tokens.filter(({ text }) => OPERATOR.test(text)).length > MAX_OPERATORS) {
    throw new Unreviewable(`It has more than ${MAX_OPERATORS} operators. Review a shorter form of it.`);
  }
  await init();
  try {
    return Object(parse(respell(tokens), "mysql")[0]);
  } catch (error) {
    const cause = messageOf(error).replace(/^sql parser error: | at Line: \d+, Column: \d+$/g, "");
    throw new Unreviewable(`The parser cannot read it (${cause}). Check its syntax, and the semicolon after it.`);
  }
}

function respell(tokens: readonly Token[]): string {
  // Quoted text is set aside, so that no pattern can match inside it.
  const quoted: string[] = [];
  const pieces = tokens.map((token) => {
    if (isBlank(token) || token.kind === "hint") return " ";
    if (token.kind === "string" || token.kind === "name") return `'${quoted.push(token.text) - 1}'`;
    if (token.kind === "placeholder") return " ? ";
    return /^([(),!]|&&|\|\|)$/.test(token.text) ? ` ${token.text} ` : token.text;
  });
  return RESPELLINGS.reduce(
    (text, [ours, theirs]) => text.replace(ours, theirs),
    ` ${pieces.join("")} `.replace(/ +/g, " "),
  )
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

export function partsOf(name: ObjectName): string[] {
  return name.map((part) => part.Identifier.value);
}
