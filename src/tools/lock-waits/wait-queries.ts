import { type SQL, sql } from "drizzle-orm";
import { list, type Query, query, select } from "../../platform/mysql/query.js";

// Each of these reads one table. The joins in `sys` read data_locks whole, which takes seconds under a large scan.

const PICOSECONDS_PER_MS = sql.raw("1e9");
const STATEMENT_CHARACTERS = 1024;

function rowsOf<Row>(statement: SQL | null): Query<Row[]> {
  return select(statement, (row: Row) => row);
}

export const isPerformanceSchemaOn: Query<boolean> = query(
  sql`select @@performance_schema as isOn`,
  (rows) => (rows as [{ isOn: number }])[0].isOn === 1,
);

export type WaitPair = Record<"waitingLock" | "blockingLock" | "waitingTrx" | "blockingTrx", string> &
  Record<"waitingThread" | "blockingThread", number>;

/** A waiter is paired with the holder and with everybody ahead of it, so a queue of n makes n²/2 pairs. */
export function findWaitPairs(limit: number, ofTrxIds?: readonly string[]): Query<WaitPair[]> {
  if (ofTrxIds?.length === 0) return rowsOf(null);
  const only =
    ofTrxIds &&
    sql`force index (requesting_engine_transaction_id) where requesting_engine_transaction_id in (${list(ofTrxIds)})`;
  return rowsOf(sql`select requesting_engine_lock_id as waitingLock, blocking_engine_lock_id as blockingLock,
    cast(requesting_engine_transaction_id as char) as waitingTrx, cast(blocking_engine_transaction_id as char) as blockingTrx,
    requesting_thread_id as waitingThread, blocking_thread_id as blockingThread
    from performance_schema.data_lock_waits ${only} limit ${limit}`);
}

export type WantedLock = { lockId: string; schema: string; table: string; index: string | null; mode: string };

/** Only this index lets InnoDB pass over other transactions' locks without listing them. */
export function findWantedLocks(trxIds: readonly string[]): Query<WantedLock[]> {
  if (trxIds.length === 0) return rowsOf(null);
  return rowsOf(sql`select engine_lock_id as lockId, object_schema as \`schema\`, object_name as \`table\`,
    index_name as \`index\`, lock_mode as mode from performance_schema.data_locks force index (engine_transaction_id)
    where engine_transaction_id in (${list(trxIds)}) and lock_status = 'WAITING'`);
}

/** `object` is what is locked, such as "table", "global" or "user level lock". */
export type MetadataLock = Record<"object" | "mode" | "status", string> &
  Record<"schema" | "name", string | null> & { thread: number };

/** All the locks on whatever somebody is waiting for. */
export const findContestedMetadataLocks: Query<MetadataLock[]> = rowsOf(sql`select * from (
    select owner_thread_id as thread, lower(object_type) as object, object_schema as \`schema\`, object_name as name,
      lock_type as mode, lock_status as status,
      max(lock_status = 'PENDING') over (partition by object_type, object_schema, object_name) as contested
    from performance_schema.metadata_locks
  ) as every_lock where contested`);

/** The threads that are using a table of somebody's own. */
export const findTableUsers: Query<number[]> = select(
  sql`select distinct owner_thread_id as thread from performance_schema.metadata_locks
    where object_type = 'TABLE' and lock_status = 'GRANTED' and object_schema <> 'performance_schema'`,
  (row: { thread: number }) => row.thread,
);

/** InnoDB keeps whole seconds, so each of these times can be up to a second too long. */
export type InnodbTransaction = Record<"connectionId" | "rowsLocked" | "rowsChanged" | "openMs", number> & {
  trxId: string;
  waitingLock: string | null;
  waitedMs: number | null;
};

/** InnoDB gives its times in the server's own time zone, whatever the session's is. */
function msSince(column: string): SQL {
  return sql.raw(`timestampdiff(microsecond, convert_tz(${column}, 'SYSTEM', '+00:00'), utc_timestamp(3)) div 1000`);
}

export const findInnodbTransactions: Query<InnodbTransaction[]> = rowsOf(sql`select cast(trx_id as char) as trxId,
  trx_requested_lock_id as waitingLock,
  trx_mysql_thread_id as connectionId, trx_rows_locked as rowsLocked, trx_rows_modified as rowsChanged,
  ${msSince("trx_started")} as openMs, ${msSince("trx_wait_started")} as waitedMs from information_schema.innodb_trx`);

export type ConnectionRow = Record<"user" | "host" | "database" | "statement", string | null> &
  Record<"thread" | "connectionId" | "idle" | "awaitsFlush" | "ranPrepared" | "statementMs", number> & {
    /** Null where MySQL does not time transactions; 0 outside one. */
    transactionMs: number | null;
  };

export const findConnections: Query<ConnectionRow[]> = rowsOf(sql`select thread.thread_id as thread,
    processlist_id as connectionId, processlist_user as user, processlist_host as host, processlist_db as \`database\`,
    processlist_command = 'Sleep' as idle, processlist_state <=> 'Waiting for table flush' as awaitsFlush,
    statement.event_name in ('statement/com/Execute', 'statement/sql/execute_sql') as ranPrepared,
    left(coalesce(processlist_info, statement.sql_text), ${STATEMENT_CHARACTERS}) as statement,
    coalesce(round(statement.timer_wait / ${PICOSECONDS_PER_MS}), processlist_time * 1000, 0) as statementMs,
    if(trx.state <> 'ACTIVE', 0, round(trx.timer_wait / ${PICOSECONDS_PER_MS})) as transactionMs
  from performance_schema.threads as thread
  left join performance_schema.events_statements_current as statement
    on statement.thread_id = thread.thread_id and statement.nesting_event_level = 0
  left join performance_schema.events_transactions_current as trx on trx.thread_id = thread.thread_id
  where processlist_id is not null`);

export type PreparedStatement = { thread: number; statement: string; isTimedExactly: number };

/**
 * MySQL does not say which prepared statement a thread ran last, but it does say how long that took, to the picosecond.
 * These are the ones whose own shortest and longest times allow for that.
 */
export function findLastPrepared(threads: readonly number[]): Query<PreparedStatement[]> {
  if (threads.length === 0) return rowsOf(null);
  return rowsOf(sql`select thread_id as thread, left(prepared.sql_text, ${STATEMENT_CHARACTERS}) as statement,
      timer_wait in (min_timer_execute, max_timer_execute) as isTimedExactly
    from performance_schema.prepared_statements_instances as prepared
    join performance_schema.events_statements_current on thread_id = owner_thread_id and nesting_event_level = 0
    where owner_thread_id in (${list(threads)}) and count_execute > 0
      and (timer_wait is null or timer_wait between min_timer_execute and max_timer_execute)`);
}

export type SlowStatement = { schema: string | null; statement: string } & Record<"calls" | "meanMs" | "maxMs", number>;

/** MySQL keeps a digest for each length of a VALUES list, and one statement would fill the whole report. */
const FURTHER_ROWS = " , ROW [(][^()]*[)]";

/** Prepared statements are left out of the digests, and are counted only for as long as they stay prepared. */
export function findSlowestLockingReads(database: string | null, limit: number): Query<SlowStatement[]> {
  return rowsOf(sql`select schema_name as \`schema\`, left(statement, ${STATEMENT_CHARACTERS}) as statement,
      cast(calls as unsigned) as calls,
      round(total / calls / ${PICOSECONDS_PER_MS}, 1) as meanMs, round(longest / ${PICOSECONDS_PER_MS}, 1) as maxMs
    from (
      select schema_name, regexp_replace(digest_text, ${FURTHER_ROWS}, '') as statement, sum(count_star) as calls,
          sum(sum_timer_wait) as total, max(max_timer_wait) as longest
        from performance_schema.events_statements_summary_by_digest where digest_text like '%FOR UPDATE%'
        group by schema_name, statement
      union all select processlist_db, sql_text, sum(count_execute), sum(sum_timer_execute), max(max_timer_execute)
        from performance_schema.prepared_statements_instances join performance_schema.threads on thread_id = owner_thread_id
        where regexp_like(sql_text, 'for[[:space:]]+update', 'i') group by processlist_db, sql_text
    ) as timed
    where calls > 0 and statement not like 'EXPLAIN %' ${database === null ? sql`` : sql`and schema_name = ${database}`}
    order by total / calls desc limit ${limit}`);
}

export const readInnodbStatus: Query<string> = query(
  sql`show engine innodb status`,
  (rows) => (rows as [{ Status: string }])[0].Status,
);
