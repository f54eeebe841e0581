import { setTimeout as sleep } from "node:timers/promises";
import { requireMigrated } from "../../gateway/migrate-database.js";
import { readPushGuard } from "../../gateway/push-guard.js";
import { codeOf, messageOf } from "../../ledger/errors.js";
import { StoreFailure } from "../../ledger/failure.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { LATER_RELEASE } from "../../platform/mysql/migrator.js";
import { write } from "../../platform/mysql/query.js";
import { transact } from "../../platform/mysql/transaction.js";
import { findTablesWithoutRowLocks, readKeyBytes } from "../common/catalog-queries.js";
import { quoteName } from "../common/quote-name.js";
import { findReplicationSources, findRowToTestOn, lockTestRow, type Settings } from "../common/server-queries.js";
import { findOpenTransactions } from "../lock-waits/connections.js";
import { requirePerformanceSchema, Unreadable } from "../lock-waits/unreadable.js";
import { advice, danger, type Finding } from "./finding.js";

const LONG_TRANSACTION_MS = 5000;
const MAX_TRANSACTIONS_LISTED = 5;
const MEGABYTE = 2 ** 20;
const GIGABYTE = 2 ** 30;
const BLOCKING_TEST = { timeoutMs: 5000 };

export async function checkEngines(pool: ConnectionPool, variables: Settings): Promise<Finding[]> {
  const findings = (await pool.one(findTablesWithoutRowLocks)).map(({ name, engine }) =>
    (name.startsWith("sg_") ? danger : advice)(
      `${name} is a ${engine} table. FOR UPDATE on it locks no row, and ROLLBACK undoes nothing.`,
      `ALTER TABLE ${quoteName(name)} ENGINE = InnoDB;`,
    ),
  );
  if (variables.default_storage_engine === "InnoDB") return findings;
  const message = `default_storage_engine is ${variables.default_storage_engine}, so your new tables get no row locks.`;
  return [...findings, advice(message, "SET PERSIST default_storage_engine = InnoDB;")];
}

/** A sale writes to `sg_keys` at a random place, so once that outgrows memory each sale costs a read and a write. */
export async function checkBufferPool(pool: ConnectionPool, variables: Settings): Promise<Finding[]> {
  const keyBytes = await pool.read(readKeyBytes);
  const poolBytes = Number(variables.innodb_buffer_pool_size);
  if (keyBytes <= poolBytes) return [];
  const [keys, bufferPool] = [keyBytes, poolBytes].map((bytes) => `${Math.round(bytes / MEGABYTE)} MB`);
  const roomy = Math.ceil((2 * keyBytes) / GIGABYTE) * GIGABYTE;
  return [
    advice(
      `The table sg_keys takes ${keys}, and the buffer pool holds ${bufferPool}. Sales wait for the disk.`,
      `If the machine has the memory: SET PERSIST innodb_buffer_pool_size = ${roomy};`,
    ),
  ];
}

export async function checkReplication(pool: ConnectionPool): Promise<Finding[]> {
  const sources = await pool.read(async (session) => {
    await requirePerformanceSchema(session);
    return session.one(findReplicationSources);
  });
  if (sources.length === 0) return [];
  const message = `This server is a replica of ${sources.join(", ")}. Locks do not replicate, so selling on both sells units twice.`;
  return [danger(message, "Point every process at the one primary. If this is it, run RESET REPLICA ALL.")];
}

export async function checkMigrations(pool: ConnectionPool): Promise<Finding[]> {
  try {
    await requireMigrated(pool);
    return [];
  } catch (error) {
    if (codeOf(error) !== "not_migrated") throw error;
    if (messageOf(error).startsWith(LATER_RELEASE)) return [danger(LATER_RELEASE, "Upgrade Stockgate.")];
    return [danger("Migrations are pending, so no gateway starts on this database.", "Run `stockgate migrate`.")];
  }
}

export async function checkPushGuard(pool: ConnectionPool): Promise<Finding[]> {
  const { isMissing, isShared } = await pool.one(readPushGuard);
  if (!isMissing || !isShared) return [];
  return [
    advice(
      "The database has other tables too, and nothing keeps `drizzle-kit push` from dropping Stockgate's.",
      "Grant REFERENCES on the database to the user who migrates, and run `stockgate migrate`.",
    ),
  ];
}

export async function checkTransactions(pool: ConnectionPool): Promise<Finding[]> {
  const open = await findOpenTransactions(pool, LONG_TRANSACTION_MS, { database: null });
  return open
    .slice(0, MAX_TRANSACTIONS_LISTED)
    .map(({ connectionId, user, host, openMs, rowsLocked }) =>
      advice(
        `Connection ${connectionId} (${user}@${host}) has had a transaction open for ${Math.round(openMs / 1000)} s. Rows locked: ${rowsLocked}.`,
        `See what it blocks with \`stockgate locks --all-databases\`. KILL ${connectionId}; rolls it back.`,
      ),
    );
}

/** Locks a row on one connection and asks for it on another. Nothing is written, and nobody is made to wait. */
export async function checkBlocking(pool: ConnectionPool): Promise<Finding[]> {
  const noRow = new Unreadable("It needs a row of sg_migrations to lock. Run `stockgate migrate`.");
  try {
    const [id] = await pool.one(findRowToTestOn);
    if (id === undefined) throw noRow;
    const wasBlocked = await transact(pool, BLOCKING_TEST, async (first) => {
      await first.one(lockTestRow(id, "wait"));
      try {
        await transact(pool, BLOCKING_TEST, (second) => second.one(lockTestRow(id, "nowait")));
        return false;
      } catch (error) {
        if (codeOf(error) !== "ER_LOCK_NOWAIT") throw error;
        return true;
      }
    });
    if (wasBlocked) return [];
  } catch (error) {
    const code = codeOf(error);
    if (code === "ER_NO_SUCH_TABLE") throw noRow;
    if (code === "ER_OPTION_PREVENTS_STATEMENT") throw new Unreadable("The server is read-only.");
    if (code !== "ER_TABLEACCESS_DENIED_ERROR") throw error;
    throw new Unreadable("The MySQL user lacks a privilege: GRANT SELECT, UPDATE on the database.");
  }
  return [
    danger(
      "Two connections held the same row FOR UPDATE at once. Locks do nothing here, so units can be sold twice.",
      "Use InnoDB tables, and connect to one primary, with no proxy that spreads connections or splits transactions.",
    ),
  ];
}

const SILENCE_MS = 2500;
const TEST_TIMEOUT_MS = 5000;

/** Falls silent in a transaction that holds no lock, as a frozen gateway would, and looks whether MySQL ends it. */
export async function checkSilence(pool: ConnectionPool): Promise<Finding[]> {
  const hasLasted = await pool.use(TEST_TIMEOUT_MS, async (session) => {
    session.closeAfterUse();
    await session.all(["set wait_timeout = 1", "begin", "savepoint silence"].map(write));
    const lost = new AbortController();
    const endWatch = session.watchForLoss(() => lost.abort());
    await sleep(SILENCE_MS, undefined, { signal: lost.signal }).catch(() => {});
    endWatch();
    try {
      // A proxy may keep this connection open after it has lost its own, so only the savepoint tells.
      await session.one(write("release savepoint silence"));
      return true;
    } catch (error) {
      if (error instanceof StoreFailure && error.kind !== "deadline") return false;
      throw error;
    }
  });
  if (!hasLasted) return [];
  return [
    danger(
      "A silent transaction outlived its wait_timeout. A gateway that freezes would keep its rows locked, and stop their sale.",
      "Connect to MySQL directly or through a TCP proxy, or have the SQL proxy pass SET wait_timeout on.",
    ),
  ];
}
