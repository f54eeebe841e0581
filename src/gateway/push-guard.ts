import { sql } from "drizzle-orm";
import { codeOf } from "../ledger/errors.js";
import type { Query } from "../platform/mysql/query.js";
import { query, write } from "../platform/mysql/query.js";
import type { Session } from "../platform/mysql/session.js";
import type { Patience } from "../platform/mysql/table-waits.js";
import { whenTableIsFree } from "../platform/mysql/table-waits.js";

// With no filter, `drizzle-kit push` drops the tables that it does not know in order of name, and stops at the first
// error. So one that sorts first and cannot be dropped protects them all. The error shows the name of the foreign key.
const CREATE_GUARD = [
  write("create table if not exists `sg_0_guard` (id int primary key)"),
  write(`create table if not exists \`sg_0_guard_ref\` (id int primary key,
    constraint \`add_tablesFilter_!sg_*_to_drizzle_config\` foreign key (id) references sg_0_guard (id))`),
];

type Guard = { isMissing: boolean; isShared: boolean };

/** Nothing is missing from a database that was never migrated. */
export const readPushGuard: Query<Guard> = query(
  sql`select table_name as name from information_schema.tables
    where table_schema = database() and table_type = 'BASE TABLE'`,
  (rows) => {
    const names = (rows as { name: string }[]).map(({ name }) => name);
    return {
      isMissing: names.includes("sg_migrations") && !names.includes("sg_0_guard_ref"),
      isShared: names.some((name) => !name.startsWith("sg_")),
    };
  },
);

/** It is no numbered migration, since it needs REFERENCES and a gateway works without it. */
export async function createPushGuard(session: Session, patience: Patience): Promise<void> {
  if (!(await session.one(readPushGuard)).isMissing) return;
  try {
    for (const statement of CREATE_GUARD) await whenTableIsFree(session, statement, patience);
  } catch (error) {
    if (codeOf(error) !== "ER_TABLEACCESS_DENIED_ERROR") throw error;
    patience.warn("To guard Stockgate's tables from `drizzle-kit push`, grant REFERENCES and migrate again.");
  }
}
