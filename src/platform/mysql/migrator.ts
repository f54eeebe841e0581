import { createHash } from "node:crypto";
import { sql } from "drizzle-orm";
import { codeOf, StockgateError } from "../../ledger/errors.js";
import { isFailure } from "../../ledger/failure.js";
import { chunksOf } from "./migration-chunks.js";
import { type Query, select, write } from "./query.js";
import type { Session } from "./session.js";
import { type Patience, TABLE_WAIT_SECONDS, whenTableIsFree } from "./table-waits.js";

// Drizzle's own migrator takes no lock, and cannot go on after a migration that was killed between two statements.

const LOCK_WAIT_SECONDS = 600;

/** What a DDL statement answers when it has run before. */
const ALREADY_APPLIED = new Set([
  "ER_TABLE_EXISTS_ERROR",
  "ER_DUP_FIELDNAME",
  "ER_DUP_KEYNAME",
  "ER_CANT_DROP_FIELD_OR_KEY",
  "ER_BAD_TABLE_ERROR",
]);

export type Migration = { id: number; hash: string; statements: readonly string[] };

/** `started` is one ahead of `finished` while a statement's outcome is not on record. */
type Progress = { id: number; started: number; finished: number };

export type MigrationProgress = {
  /** The step that is running, from 1, among the `steps` that this run has to do. Some take far longer than others. */
  step: number;
  steps: number;
  /** How many rows this step has converted. It stays 0 in a step that does all its work at once. */
  rows: number;
};

type Send = <Result>(statement: Query<Result>) => Promise<Result>;

const createProgressTable = write(sql`create table if not exists sg_migrations (
  id bigint primary key, hash char(64) not null, started int not null, finished int not null)`);
export const readProgress = select(sql`select id, started, finished from sg_migrations`, (row: Progress) => row);
const readVersion = select(sql`select version() as version`, (row: { version: string }) => row.version);

export function pendingMigrations(all: readonly Migration[], recorded: readonly Progress[]): [Migration, Progress][] {
  return all.flatMap((migration): [Migration, Progress][] => {
    const { id } = migration;
    const progress = recorded.find((row) => row.id === id) ?? { id, started: 0, finished: 0 };
    return progress.finished < migration.statements.length ? [[migration, progress]] : [];
  });
}

export const LATER_RELEASE = "A later release of Stockgate has migrated this database, so this one cannot use it.";

/** A later release may store things in ways that this one would misread. */
export function refuseLaterRelease(all: readonly Migration[], recorded: readonly Progress[]): void {
  if (recorded.every(({ id, started }) => started === 0 || all.some((known) => known.id === id))) return;
  throw new StockgateError("not_migrated", `${LATER_RELEASE} Upgrade Stockgate.`);
}

/** Returns how many it applied. The session keeps the migration lock until it is closed. */
export async function applyMigrations(
  session: Session,
  database: string,
  all: readonly Migration[],
  patience: Patience,
  onProgress?: (progress: MigrationProgress) => void,
): Promise<number> {
  await refuseUnsupportedServer(session);
  await takeMigrationLock(session, database);
  // The short wait_timeout frees the lock of a migrator that froze or whose machine went away.
  await session.one(
    write(sql`set default_storage_engine = InnoDB, lock_wait_timeout = ${TABLE_WAIT_SECONDS}, wait_timeout = 30`),
  );
  const send: Send = (statement) => whenTableIsFree(session, statement, patience);
  await send(createProgressTable);
  const pending = pendingMigrations(all, await send(readProgress));
  const steps = pending.reduce((sum, [{ statements }, { finished }]) => sum + statements.length - finished, 0);
  let step = 0;
  const run = async (statement: string): Promise<void> => {
    step++;
    for await (const { text, rowsBefore } of chunksOf(statement, send)) {
      onProgress?.({ step, steps, rows: rowsBefore });
      await send(write(text));
    }
  };
  for (const [migration, progress] of pending) await apply(send, run, migration, progress);
  return pending.length;
}

async function refuseUnsupportedServer(session: Session): Promise<void> {
  const [version = ""] = await session.one(readVersion);
  if (/mariadb/i.test(version) || version.localeCompare("8.0.19", "en", { numeric: true }) < 0) {
    throw new StockgateError("unavailable", `The server is ${version}. Stockgate needs MySQL 8.0.19 or later.`);
  }
}

/** The lock lasts as long as the connection, so a killed migrator frees it, but only once its last DDL has ended. */
async function takeMigrationLock(session: Session, database: string): Promise<void> {
  const name = `stockgate:${createHash("sha256").update(database).digest("hex").slice(0, 32)}`;
  const statement = sql`select get_lock(${name}, ${LOCK_WAIT_SECONDS}) as taken`;
  const [taken] = await session.one(select(statement, (row: { taken: number | null }) => row.taken));
  if (taken !== 1) throw new StockgateError("busy", "Another migration is still running. Try again when it has ended.");
}

async function apply(
  send: Send,
  run: (statement: string) => Promise<void>,
  migration: Migration,
  progress: Progress,
): Promise<void> {
  const record = (started: number, finished: number): Promise<void> =>
    send(
      write(sql`insert into sg_migrations values (${progress.id}, ${migration.hash}, ${started}, ${finished})
        on duplicate key update started = ${started}, finished = ${finished}`),
    );
  for (const [index, statement] of migration.statements.entries()) {
    if (index < progress.finished) continue;
    const mayHaveRun = index < progress.started;
    await record(index + 1, index);
    try {
      await run(statement);
    } catch (error) {
      const exists = ALREADY_APPLIED.has(codeOf(error) ?? "");
      // Migration 0011 renames a column, and may have been killed just after.
      const isRenamed = codeOf(error) === "ER_BAD_FIELD_ERROR" && statement.includes("RENAME COLUMN");
      if (mayHaveRun && (exists || isRenamed)) continue;
      // Otherwise the next run would take somebody else's table of that name for ours.
      if (!mayHaveRun && (isFailure(error, "statement") || codeOf(error) === "busy")) await record(index, index);
      if (!exists) throw error;
      const target = statement.trim().split(/[(\n]/, 1)[0]?.trim();
      throw new StockgateError("not_migrated", `${target} clashes with an existing sg_ table. Rename that table.`);
    }
  }
  await record(migration.statements.length, migration.statements.length);
}
