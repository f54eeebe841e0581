import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import type { PoolConnection, PoolOptions } from "mysql2";
import type { Isolation } from "../domain/lock-options.js";
import { within } from "../domain/within.js";
import { IDLE_TIMEOUT_SECONDS, Pool } from "./pool.js";
import { write } from "./query.js";
import type { Session } from "./session.js";
import { SILENCE_LIMIT_SECONDS, transact } from "./transaction.js";

const REST_AFTER_MS = 1000;
const KILL_WAIT_MS = 250;

/**
 * The SQL mode and the time zone stay the server's, as on the user's other connections to the same tables.
 * With autocommit off there is no BEGIN to send, and no statement can commit by itself.
 */
const configure = write(
  sql.raw(`set names utf8mb4, autocommit = 0, completion_type = 'NO_CHAIN', sql_select_limit = 18446744073709551615,
    net_read_timeout = ${SILENCE_LIMIT_SECONDS}, net_write_timeout = ${SILENCE_LIMIT_SECONDS}`),
);

export type CallbackSettings = {
  /** The first deadline: for a connection and the locks. */
  timeoutMs: number;
  isolation: Isolation;
  /** No statement may wait longer than this, even if the process has frozen and cannot stop it. */
  longestWaitMs: number;
};

type ConnectionState = {
  /** A named lock that the connection holds for life. A thread id could be somebody else's after a restart. */
  tag: string;
  /** What was last set, which a busy connection need not be told again. */
  settings: { isolation: Isolation; seconds: number } | null;
  borrower: Session | null;
  rest: NodeJS.Timeout;
};

/** The connections that run users' callbacks. Each takes one statement at a time, so SQL cannot be stacked. */
export class CallbackPool {
  private readonly pool: Pool;
  private readonly states = new WeakMap<PoolConnection, ConnectionState>();

  constructor(
    options: PoolOptions,
    readonly size: number,
    /** For KILL, which must not wait behind the callbacks. */
    private readonly control: Pool,
  ) {
    // Drizzle's columns expect a DECIMAL as text.
    this.pool = new Pool({ ...options, decimalNumbers: false }, size, { multipleStatements: false, configure });
  }

  /** As `transact`. */
  async transact<Result>(settings: CallbackSettings, work: (session: Session) => Promise<Result>): Promise<Result> {
    let borrowed: Session | undefined;
    try {
      return await transact(this.pool, { timeoutMs: settings.timeoutMs, implicit: true }, (session) => {
        borrowed = session;
        const preparing = this.prepare(session, settings);
        return preparing ? preparing.then(() => work(session)) : work(session);
      });
    } finally {
      const state = borrowed && this.states.get(borrowed.connection);
      if (state && state.borrower === borrowed) {
        state.borrower = null;
        if (borrowed.broken) await within(KILL_WAIT_MS, this.kill(state.tag));
        else state.rest.refresh();
      }
    }
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  /** Null if the connection is ready as it is. */
  private prepare(session: Session, { isolation, longestWaitMs }: CallbackSettings): Promise<void> | null {
    const state = this.states.get(session.connection) ?? this.track(session.connection);
    state.borrower = session;
    const seconds = Math.ceil(longestWaitMs / 1000) + 1;
    if (state.settings?.isolation === isolation && state.settings.seconds === seconds) return null;
    const settings = `transaction_isolation = '${isolation.replace(" ", "-")}', wait_timeout = ${SILENCE_LIMIT_SECONDS},
      innodb_lock_wait_timeout = ${seconds}, lock_wait_timeout = ${seconds}`;
    const takeTag = sql`coalesce(is_used_lock(${state.tag}), get_lock(${state.tag}, 0))`;
    return session.one(write(sql`set ${sql.raw(settings)}, @stockgate_tag = ${takeTag}`)).then(() => {
      state.settings = { isolation, seconds };
    });
  }

  private track(connection: PoolConnection): ConnectionState {
    // Lifting the silence limit after every transaction would cost two round trips, so it waits for a lull.
    const rest = setTimeout(() => {
      if (state.borrower) return;
      state.settings = null;
      connection.query(`set wait_timeout = ${IDLE_TIMEOUT_SECONDS}`, () => {});
    }, REST_AFTER_MS).unref();
    const state: ConnectionState = { tag: `stockgate:${randomUUID()}`, settings: null, borrower: null, rest };
    this.states.set(connection, state);
    return state;
  }

  /** MySQL does not notice a dropped connection while its statement runs, and keeps its locks until then. */
  private kill(tag: string): Promise<void> {
    // It fails if the connection has already gone, or the server has. Either way the locks are free, or will be.
    return this.control.one(write(sql`kill is_used_lock(${tag})`)).catch(() => {});
  }
}
