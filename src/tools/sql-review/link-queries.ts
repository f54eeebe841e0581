import { sql } from "drizzle-orm";
import { groupBy } from "../../ledger/group-by.js";
import { select } from "../../platform/mysql/query.js";
import type { Session } from "../../platform/mysql/session.js";
import type { TableName } from "../common/catalog-queries.js";

export type ForeignKey = { name: string; parent: TableName; parts: { column: string; parentColumn: string }[] };

/** What makes a write to a table lock rows elsewhere. `event` is "insert", "update" or "delete". */
export type TableLinks = { foreignKeys: ForeignKey[]; children: string[]; triggers: { name: string; event: string }[] };

type KeyPart = Record<"name" | "parentSchema" | "parentName" | "column" | "parentColumn", string>;

/** MySQL lists only the children that the user may see, and triggers only with the TRIGGER privilege. */
export async function readTableLinks(session: Session, { schema, name }: TableName): Promise<TableLinks> {
  const [parts, children, triggers] = await session.all([
    select(
      sql`select constraint_name as name, referenced_table_schema as parentSchema, referenced_table_name as parentName,
        lower(column_name) as \`column\`, lower(referenced_column_name) as parentColumn
        from information_schema.key_column_usage
        where table_schema = ${schema} and table_name = ${name} and referenced_table_name is not null
        order by constraint_name, ordinal_position`,
      (row: KeyPart) => row,
    ),
    select(
      sql`select distinct table_name as name from information_schema.key_column_usage
        where referenced_table_schema = ${schema} and referenced_table_name = ${name} order by name`,
      (row: { name: string }) => row.name,
    ),
    select(
      sql`select trigger_name as name, lower(convert(event_manipulation using utf8mb4)) as event
        from information_schema.triggers where event_object_schema = ${schema} and event_object_table = ${name}`,
      (row: TableLinks["triggers"][number]) => row,
    ),
  ]);
  const foreignKeys = Array.from(
    groupBy(parts, (part) => part.name),
    ([key, rows]) => ({
      name: key,
      parent: { schema: rows[0]?.parentSchema ?? "", name: rows[0]?.parentName ?? "" },
      parts: rows,
    }),
  );
  return { foreignKeys, children, triggers };
}
