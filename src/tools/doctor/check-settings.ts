import type { Settings } from "../common/server-queries.js";
import { advice, danger, type Finding } from "./finding.js";

/** The global variables and status, and the limit on this account's connections (0 for none). */
export type ServerSettings = { variables: Settings; status: Settings; accountConnectionLimit: number };

export const GATEWAY_CONNECTIONS = 21;
/** The largest call that the input rules allow needs about half of this. */
const LEAST_PACKET_BYTES = 4 * 1024 * 1024;
const LONGEST_UNDETECTED_DEADLOCK_SECONDS = 5;

export function unsupportedServer(what: string): Finding {
  return danger(`The server is ${what}.`, "Use MySQL 8.0.19 or later. MariaDB locks differently.");
}

export function* checkVersion({ variables: { version = "" } }: ServerSettings): Generator<Finding> {
  const isOld = version.localeCompare("8.0.19", "en", { numeric: true }) < 0;
  if (isOld || /mariadb/i.test(version)) yield unsupportedServer(version);
}

export function* checkIsolation({ variables }: ServerSettings): Generator<Finding> {
  const level = variables.transaction_isolation;
  const effect = {
    "READ-UNCOMMITTED": "read changes that may still be rolled back",
    SERIALIZABLE: "share-lock all that they read, which holds up sales and deadlocks on the next write",
  }[level ?? ""];
  if (effect) {
    yield advice(
      `transaction_isolation is ${level}. Stockgate sets its own, but your transactions ${effect}.`,
      "SET PERSIST transaction_isolation = 'REPEATABLE-READ'; (or 'READ-COMMITTED')",
    );
  }
  if (variables.log_bin === "ON" && variables.binlog_format === "STATEMENT") {
    yield danger(
      "binlog_format is STATEMENT, under which MySQL refuses writes in READ COMMITTED, so every sale fails.",
      "SET PERSIST binlog_format = 'ROW';",
    );
  }
}

export function* checkWritable({ variables }: ServerSettings): Generator<Finding> {
  const setting = ["innodb_read_only", "super_read_only", "read_only", "transaction_read_only"].find(
    (name) => variables[name] === "ON",
  );
  if (!setting) return;
  yield danger(
    `${setting} is on, as on a replica. Sales fail here, and a lock taken here excludes nobody on the primary.`,
    `Point MYSQL_URL at the primary. If this is the primary, turn ${setting} off.`,
  );
}

export function* checkDurability({ variables, status }: ServerSettings): Generator<Finding> {
  const { innodb_flush_log_at_trx_commit: flush, sync_binlog: sync } = variables;
  if (flush !== "1") {
    yield danger(
      `innodb_flush_log_at_trx_commit is ${flush}. A crash can lose sales that were answered, and their units sell again.`,
      "SET PERSIST innodb_flush_log_at_trx_commit = 1;",
    );
  }
  if (variables.log_bin === "ON" && sync !== "1") {
    yield danger(
      `sync_binlog is ${sync}. A power failure can take answered sales out of the binary log, and so from replicas.`,
      "SET PERSIST sync_binlog = 1;",
    );
  }
  if (status.innodb_redo_log_enabled === "OFF") {
    yield danger("The redo log is off. A crash can lose the whole database.", "ALTER INSTANCE ENABLE INNODB REDO_LOG;");
  }
}

/** Stockgate sets its own timeouts on its own connections. These are the ones that the user's transactions inherit. */
export function* checkTimeouts({ variables }: ServerSettings): Generator<Finding> {
  const lockWaitSeconds = Number(variables.innodb_lock_wait_timeout);
  const statementMs = Number(variables.max_execution_time);
  if (statementMs > 0 && statementMs < lockWaitSeconds * 1000) {
    yield advice(
      `max_execution_time (${statementMs} ms) is shorter than innodb_lock_wait_timeout (${lockWaitSeconds} s). Your blocked FOR UPDATE fails with error 3024, which code that retries on 1205 misses.`,
      "Set innodb_lock_wait_timeout below max_execution_time.",
    );
  }
  if (variables.innodb_deadlock_detect === "OFF" && lockWaitSeconds > LONGEST_UNDETECTED_DEADLOCK_SECONDS) {
    yield advice(
      `innodb_deadlock_detect is off and innodb_lock_wait_timeout is ${lockWaitSeconds} s, so a deadlock in your own SQL keeps its rows for that long.`,
      `SET PERSIST innodb_deadlock_detect = ON; or lower innodb_lock_wait_timeout to ${LONGEST_UNDETECTED_DEADLOCK_SECONDS} or less.`,
    );
  }
}

export function* checkConnections({ variables, status, accountConnectionLimit }: ServerSettings): Generator<Finding> {
  const [limit, used] = [Number(variables.max_connections), Number(status.threads_connected)];
  const need = `a gateway opens up to ${GATEWAY_CONNECTIONS}`;
  if (limit - used < Math.max(GATEWAY_CONNECTIONS, limit / 10)) {
    yield advice(
      `${used} of ${limit} connections are in use, and ${need}.`,
      "Raise max_connections, or shrink the pools of other clients.",
    );
  }
  if (accountConnectionLimit > 0 && accountConnectionLimit < GATEWAY_CONNECTIONS) {
    yield advice(
      `This user may have ${accountConnectionLimit} connections, and ${need}.`,
      `Raise the user's MAX_USER_CONNECTIONS to ${GATEWAY_CONNECTIONS} for each process.`,
    );
  }
}

export function* checkPacketSize({ variables }: ServerSettings): Generator<Finding> {
  if (Number(variables.max_allowed_packet) >= LEAST_PACKET_BYTES) return;
  yield danger(
    `max_allowed_packet is ${variables.max_allowed_packet} bytes. Under 4 MiB, a large cart or an import can fail.`,
    "SET PERSIST max_allowed_packet = 67108864; then restart the gateways.",
  );
}
