import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import mysql from "mysql2";
import type { TableName } from "./catalog-queries.js";
import type { Query } from "./query.js";

type Value = string | Buffer | { number: string };
export type ProbeTerm = { column: string; operator: string; values: Value[] };

/**
 * A plain SELECT on one table, made of nothing but quoted names and escaped values. EXPLAIN of a user's own text can
 * run its subqueries and stored functions and lock its rows; EXPLAIN of this has none of those to run.
 */
export type Probe = {
  table: TableName;
  hints: { type: "Force" | "Use" | "Ignore"; indexes: string[] }[];
  /** Joined by OR, and within each by AND. */
  branches: ProbeTerm[][];
  order: { column: string; descending: boolean }[];
  limit: number | null;
};

/** `type` is null where MySQL saw, while planning, that no row matches. */
export type Plan = { type: string | null; key: string | null; rows: number | null };

/** As a parameter, so that a `?` in a name is not taken for a placeholder. */
function quoted(name: string): SQLWrapper {
  return sql.param(mysql.raw(mysql.escapeId(name, true)));
}

function commas(parts: SQLWrapper[]): SQL {
  return sql.join(parts, sql`, `);
}

function termOf({ column, operator, values }: ProbeTerm): SQL {
  const given = values.map((value) => {
    const isNumber = typeof value === "object" && "number" in value;
    if (!isNumber) return sql.param(value);
    return /^\d+(\.\d+)?$/.test(value.number) ? sql.raw(value.number) : sql.param(value.number);
  });
  const operands = operator === "in" ? sql`(${commas(given)})` : sql.join(given, sql` and `);
  return sql`${quoted(column)} ${sql.raw(operator)} ${operands}`;
}

export function explain({ table, hints, branches, order, limit }: Probe): Query<Plan> {
  const hinted = hints.map(({ type, indexes }) => sql`${sql.raw(type)} index (${commas(indexes.map(quoted))})`);
  const cases = branches.map((terms) => sql.join([sql`true`, ...terms.map(termOf)], sql` and `));
  const ordering = order.map(
    ({ column, descending }) => sql`${quoted(column)} ${sql.raw(descending ? "desc" : "asc")}`,
  );
  return {
    sql: sql`explain format = traditional select * from ${quoted(table.schema)}.${quoted(table.name)}
      ${sql.join(hinted, sql` `)} where ${sql.join(cases, sql` or `)}
      ${order.length > 0 ? sql`order by ${commas(ordering)}` : sql``} ${limit === null ? sql`` : sql`limit ${limit}`}`,
    read: (result) => {
      const [{ type, key, rows }] = result as [Plan];
      return { type, key, rows };
    },
  };
}

/** The optimiser's own estimate, which is fresher than the one in information_schema. */
export function estimateRows(table: TableName): Query<number> {
  const everything = explain({ table, hints: [], branches: [[]], order: [], limit: null });
  return { sql: everything.sql, read: (result) => everything.read(result).rows ?? 0 };
}
