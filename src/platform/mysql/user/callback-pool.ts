import { sql } from "drizzle-orm";
import type { PoolConnection } from "mysql2";
import { SILENCE_LIMIT_SECONDS } from "../../../engine/timings.js";
import { withoutCaller } from "../../without-caller.js";
import { ConnectionPool, IDLE_TIMEOUT_SECONDS } from "../connection-pool.js";
import { write } from "../query.js";
import type { Session } from "../session.js";
import { transact } from "../transaction.js";
import { killTagged, takeTag } from "./connection-tags.js";

const REST_AFTER_MS = 1000;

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
  /** What was last set, which a busy connection need not be told again. */
  settings: { isolation: Isolation; seconds: number } | null;
  borrower: Session | null;
  rest: NodeJS.Timeout;
};

/** The connections that run users' callbacks. Each takes one statement at a time, so SQL cannot be stacked. */
export class CallbackPool {
  private readonly pool: ConnectionPool;
  private readonly states = new WeakMap<PoolConnection, ConnectionState>();

  constructor(
    readonly size: number,
    /** For KILL, which must not wait behind the callbacks. */
    private readonly control: ConnectionPool,
  ) {
    // Drizzle's columns expect a DECIMAL as text.
    this.pool = new ConnectionPool(control.server, size, {
      options: { multipleStatements: false, decimalNumbers: false },
      configure,
    });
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
        if (borrowed.broken) await killTagged(this.control, borrowed.connection);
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
    return session.one(write(sql`set ${sql.raw(settings)}, ${takeTag(session.connection)}`)).then(() => {
      state.settings = { isolation, seconds };
    });
  }

  private track(connection: PoolConnection): ConnectionState {
    // Lifting the silence limit after every transaction would cost two round trips, so it waits for a lull.
    const lift = (): void => {
      if (state.borrower) return;
      state.settings = null;
      connection.query(`set wait_timeout = ${IDLE_TIMEOUT_SECONDS}`, () => {});
    };
    const rest = withoutCaller(() => setTimeout(lift, REST_AFTER_MS).unref());
    const state: ConnectionState = { settings: null, borrower: null, rest };
    this.states.set(connection, state);
    return state;
  }
}

export type Isolation = "read committed" | "repeatable read" | "serializable";
