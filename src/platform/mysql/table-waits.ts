import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { codeOf, StockgateError } from "../../ledger/errors.js";
import { isFailure } from "../../ledger/failure.js";
import { type Query, select } from "./query.js";
import type { Session } from "./session.js";

/** A schema change that waits for a table stops every later statement on it, so it waits the least that MySQL allows. */
export const TABLE_WAIT_SECONDS = 1;
/** Sales catch up in between. */
const PAUSE_MS = 2000;
const MAX_NAMED = 5;

export type Patience = { forMs: number; warn(message: string): void };

/** `lock` tells one transaction of a connection from its next. */
type Holder = { lock: string; id: number; user: string; host: string };

function findHolders(table: string): Query<Holder[]> {
  return select(
    sql`select concat(owner_thread_id, ' ', owner_event_id) as \`lock\`,
        processlist_id as id, processlist_user as user, processlist_host as host
      from performance_schema.metadata_locks join performance_schema.threads on thread_id = owner_thread_id
      where object_type = 'TABLE' and object_schema = database() and object_name = ${table}
        and lock_status = 'GRANTED' and processlist_id is not null`,
    (row: Holder) => row,
  );
}

/** Sends a statement until it gets its locks. While a blocker is known to be there, it does not try, and so stops nobody. */
export async function whenTableIsFree<Result>(
  session: Session,
  statement: Query<Result>,
  { forMs, warn }: Patience,
): Promise<Result> {
  const table = /\b(?:table|on) `(\w+)`/i.exec(statement.sql ?? "")?.[1];
  const holders = async (): Promise<Holder[]> => (table ? session.one(findHolders(table)).catch(noneIfDenied) : []);
  let giveUpAt: number | undefined;
  let lastSaid: string | undefined;
  for (;;) {
    try {
      return await session.one(statement);
    } catch (error) {
      if (codeOf(error) !== "ER_LOCK_WAIT_TIMEOUT") throw error;
    }
    giveUpAt ??= performance.now() + forMs;
    let blockers = await holders();
    do {
      await sleep(PAUSE_MS);
      // Sales hold the table too, but never for as long as a pause.
      const lasting = new Set((await holders()).map(({ lock }) => lock));
      blockers = blockers.filter(({ lock }) => lasting.has(lock));
      const obstacle = describe(table ?? "a table", blockers);
      if (performance.now() > giveUpAt) {
        throw new StockgateError("busy", `The migration gave up waiting for ${obstacle} Then migrate again.`);
      }
      if (obstacle !== lastSaid) warn(`The migration has had to wait for ${obstacle}`);
      lastSaid = obstacle;
    } while (blockers.length > 0);
  }
}

function noneIfDenied(error: unknown): Holder[] {
  if (isFailure(error, "statement")) return [];
  throw error;
}

function describe(table: string, blockers: readonly Holder[]): string {
  const names = new Set(blockers.map(({ id, user, host }) => `connection ${id} (${user}@${host})`));
  if (names.size === 0) {
    const naming = "With SELECT on performance_schema.*, migrate names it";
    return `${table}, which another connection was using, as a dump does. Let that end. ${naming}.`;
  }
  return `${table}, which is held by ${[...names].slice(0, MAX_NAMED).join(", ")}. Let that end, or KILL it.`;
}
