import { codeOf } from "../../ledger/errors.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readClock } from "../../platform/mysql/query.js";
import type { RedisTarget } from "../../platform/redis/target.js";
import { readDefaults, readStatus, readVariables } from "../common/server-queries.js";
import { whyUnreadable } from "../lock-waits/unreadable.js";
import { checkConsumers } from "./check-consumers.js";
import {
  checkBlocking,
  checkBufferPool,
  checkEngines,
  checkMigrations,
  checkPushGuard,
  checkReplication,
  checkSilence,
  checkTransactions,
} from "./check-database.js";
import { checkFailover } from "./check-failover.js";
import { checkRedisAnswers, connectToRedis, REDIS_CHECKS } from "./check-redis.js";
import * as settings from "./check-settings.js";
import { checkClock, danger, type Finding } from "./finding.js";

/** Every check is in exactly one of `findings`, `passed` and `unchecked`. `ok` means that no finding is a danger. */
export type Diagnosis = {
  ok: boolean;
  findings: (Finding & { check: string })[];
  passed: string[];
  unchecked: { check: string; reason: string }[];
};

/** The findings, or the reason why the check could not be made. */
type Outcome = [check: string, result: Finding[] | string];
type MysqlCheck = (server: settings.ServerSettings, pool: ConnectionPool) => Iterable<Finding> | Promise<Finding[]>;

const MYSQL_CHECKS: Record<string, MysqlCheck> = {
  mysql_version: settings.checkVersion,
  innodb: ({ variables }, pool) => checkEngines(pool, variables),
  isolation: settings.checkIsolation,
  read_only: settings.checkWritable,
  replica: (_, pool) => checkReplication(pool),
  failover: ({ variables }, pool) => checkFailover(pool, variables),
  durability: settings.checkDurability,
  timeouts: settings.checkTimeouts,
  connections: settings.checkConnections,
  packet_size: settings.checkPacketSize,
  buffer_pool: ({ variables }, pool) => checkBufferPool(pool, variables),
  migrations: (_, pool) => checkMigrations(pool),
  push_guard: (_, pool) => checkPushGuard(pool),
  mysql_clock: (_, pool) => checkClock("MySQL", async () => Date.parse(await pool.one(readClock))),
  long_transactions: (_, pool) => checkTransactions(pool),
  blocking: (_, pool) => checkBlocking(pool),
  silent_transactions: (_, pool) => checkSilence(pool),
  consumers: (_, pool) => checkConsumers(pool),
};

/** The pool needs two connections. Nothing is written to either server. */
export async function diagnose(pool: ConnectionPool, redis: RedisTarget | null): Promise<Diagnosis> {
  const outcomes = (await Promise.all([examineMysql(pool), examineRedis(redis)])).flat();
  const diagnosis: Omit<Diagnosis, "ok"> = { findings: [], passed: [], unchecked: [] };
  for (const [check, result] of outcomes) {
    if (typeof result === "string") diagnosis.unchecked.push({ check, reason: result });
    else if (result.length === 0) diagnosis.passed.push(check);
    else diagnosis.findings.push(...result.map((finding) => ({ check, ...finding })));
  }
  return { ok: diagnosis.findings.every(({ severity }) => severity !== "danger"), ...diagnosis };
}

function skipAll(checks: object, reason: string): Outcome[] {
  return Object.keys(checks).map((check) => [check, reason]);
}

async function runAll<Check>(
  checks: Record<string, Check>,
  run: (check: Check) => ReturnType<MysqlCheck>,
): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const [name, check] of Object.entries(checks)) {
    try {
      outcomes.push([name, [...(await run(check))]]);
    } catch (error) {
      outcomes.push([name, whyUnreadable(error)]);
    }
  }
  return outcomes;
}

async function examineMysql(pool: ConnectionPool): Promise<Outcome[]> {
  try {
    const [variables, status, { accountConnectionLimit }] = await pool.read((session) =>
      session.all([readVariables, readStatus, readDefaults]),
    );
    const server = { variables, status, accountConnectionLimit };
    return [["mysql", []], ...(await runAll(MYSQL_CHECKS, (check) => check(server, pool)))];
  } catch (error) {
    // MariaDB and early MySQL lack variables that every connection sets.
    const finding =
      codeOf(error) === "ER_UNKNOWN_SYSTEM_VARIABLE"
        ? settings.unsupportedServer("MariaDB or an old MySQL")
        : danger("MySQL cannot be used, so nothing sells.", whyUnreadable(error));
    return [["mysql", [finding]], ...skipAll(MYSQL_CHECKS, "MySQL cannot be used.")];
  }
}

async function examineRedis(target: RedisTarget | null): Promise<Outcome[]> {
  if (target === null) return skipAll({ redis: null, ...REDIS_CHECKS }, "REDIS_URL is not set.");
  const client = connectToRedis(target);
  try {
    const findings = await checkRedisAnswers(client);
    if (findings.length > 0) return [["redis", findings], ...skipAll(REDIS_CHECKS, "Redis cannot be used.")];
    return [["redis", []], ...(await runAll(REDIS_CHECKS, (check) => check(client)))];
  } finally {
    client.disconnect();
  }
}
