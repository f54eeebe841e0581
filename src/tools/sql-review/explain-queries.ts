import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import mysql from "mysql2";
import { type Query, query } from "../../platform/mysql/query.js";
import type { TableName } from "../common/catalog-queries.js";

/** `table` is a position among the probe's tables. */
export type ProbeColumn = { table: number; column: string };
export type ProbeValue = string | Buffer | { number: string } | ProbeColumn;
export type ProbeTerm = ProbeColumn & { operator: string; values: ProbeValue[] };
/** Joined by OR, and within each by AND. */
export type ProbeCondition = ProbeTerm[][];

export type ProbeTable = TableName & {
  hints: { type: "Force" | "Use" | "Ignore"; indexes: string[] }[];
  join: "join" | "left join" | "straight_join";
  on: ProbeCondition;
};

/**
 * A plain SELECT, made of nothing but quoted names and escaped values. EXPLAIN of a user's own text can run its
 * subqueries and stored functions and lock its rows; EXPLAIN of this has none of those to run.
 */
export type Probe = {
  tables: ProbeTable[];
  where: ProbeCondition;
  order: (ProbeColumn & { descending: boolean })[];
  limit: number | null;
};

/** `type` is null where MySQL saw, while planning, that no row matches. */
export type ExplainRow = { type: string | null; key: string | null; rows: number | null };

/** As a parameter, so that a `?` in a name is not taken for a placeholder. */
function quoted(name: string): SQLWrapper {
  return sql.param(mysql.raw(mysql.escapeId(name, true)));
}

function commas(parts: SQLWrapper[]): SQL {
  return sql.join(parts, sql`, `);
}

function aliasOf(position: number): string {
  return `t${position}`;
}

function columnSql({ table, column }: ProbeColumn): SQL {
  return sql`${quoted(aliasOf(table))}.${quoted(column)}`;
}

function valueSql(value: ProbeValue): SQLWrapper {
  if (typeof value === "string" || Buffer.isBuffer(value)) return sql.param(value);
  if ("column" in value) return columnSql(value);
  return /^\d+(\.\d+)?$/.test(value.number) ? sql.raw(value.number) : sql.param(value.number);
}

function termSql(term: ProbeTerm): SQL {
  const given = term.values.map(valueSql);
  const operands = term.operator === "in" ? sql`(${commas(given)})` : sql.join(given, sql` and `);
  return sql`${columnSql(term)} ${sql.raw(term.operator)} ${operands}`;
}

function conditionSql(branches: ProbeCondition): SQL {
  const cases = branches.map((terms) => sql.join([sql`true`, ...terms.map(termSql)], sql` and `));
  return sql.join(cases, sql` or `);
}

function tableSql({ schema, name, hints, join, on }: ProbeTable, position: number): SQL {
  const hinted = hints.map(({ type, indexes }) => sql`${sql.raw(type)} index (${commas(indexes.map(quoted))})`);
  const table = sql`${quoted(schema)}.${quoted(name)} as ${quoted(aliasOf(position))} ${sql.join(hinted, sql` `)}`;
  return position === 0 ? table : sql`${sql.raw(join)} ${table} on ${conditionSql(on)}`;
}

/** The plan for each table by its position, in the order of reading. It is empty if MySQL sees that no row matches. */
export function explain({ tables, where, order, limit }: Probe): Query<Map<number, ExplainRow>> {
  const ordering = order.map((each) => sql`${columnSql(each)} ${sql.raw(each.descending ? "desc" : "asc")}`);
  const statement = sql`explain format = traditional select * from ${sql.join(tables.map(tableSql), sql` `)}
      where ${conditionSql(where)}
      ${order.length > 0 ? sql`order by ${commas(ordering)}` : sql``} ${limit === null ? sql`` : sql`limit ${limit}`}`;
  const aliases = tables.map((_, position) => aliasOf(position));
  return query(statement, (result) => {
    const steps = (result as (ExplainRow & { table: string })[]).filter(({ type }) => type !== null);
    return new Map(steps.map(({ table, type, key, rows }) => [aliases.indexOf(table), { type, key, rows }]));
  });
}

/** The optimiser's own estimate, which is fresher than the one in information_schema. */
export function estimateRows({ schema, name }: TableName): Query<number> {
  const table: ProbeTable = { schema, name, hints: [], join: "join", on: [[]] };
  const everything = explain({ tables: [table], where: [[]], order: [], limit: null });
  return { sql: everything.sql, read: (result) => everything.read(result).get(0)?.rows ?? 0 };
}
