import { sql } from "drizzle-orm";
import { type Query, select } from "../../platform/mysql/query.js";

/** By name in lower case. A name that this server lacks is absent. */
export type Settings = Readonly<Record<string, string | undefined>>;

function byName(statement: string): Query<Settings> {
  return {
    sql: statement,
    read: (rows) =>
      Object.fromEntries(
        (rows as { Variable_name: string; Value: string }[]).map((row) => [row.Variable_name.toLowerCase(), row.Value]),
      ),
  };
}

// SHOW needs no privilege.
export const readVariables = byName("show global variables");
export const readStatus = byName(
  "show global status where variable_name in ('Threads_connected', 'Innodb_redo_log_enabled')",
);

type Defaults = { database: string; isolation: string; accountConnectionLimit: number };

export const readDefaults: Query<Defaults> = {
  sql: `select database() as \`database\`, @@global.transaction_isolation as isolation,
    @@session.max_user_connections as accountConnectionLimit`,
  read: (rows) => (rows as [Defaults])[0],
};

/** The hosts that this server is set to copy from. */
export const findReplicationSources: Query<string[]> = select(
  sql`select host as host from performance_schema.replication_connection_configuration
    where channel_name not like 'group_replication%'`,
  (row: { host: string }) => row.host,
);

/** A replica names itself to its source, which a reader of changes such as Debezium does not. */
export const findReplicaThreads: Query<number[]> = select(
  sql`select distinct thread_id as id from performance_schema.user_variables_by_thread
    where variable_name in ('replica_uuid', 'slave_uuid')`,
  (row: { id: number }) => row.id,
);

/** Only a migration writes to this table, so no sale ever waits for the row. */
export const findRowToTestOn: Query<number[]> = select(
  sql`select id from sg_migrations order by id limit 1`,
  (row: { id: number }) => row.id,
);

export function lockTestRow(id: number, wait: "wait" | "nowait"): Query<unknown[]> {
  const ending = sql.raw(wait === "nowait" ? "nowait" : "");
  return select(sql`select id from sg_migrations where id = ${id} for update ${ending}`, (row: unknown) => row);
}
