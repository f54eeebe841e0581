import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "drizzle-orm";
import mysql, { type Pool as DriverPool, type PoolConnection, type PoolOptions } from "mysql2";
import { explainConnectError } from "./explain-connect-error.js";
import { CommitUnknown, isFailure, MysqlFailure } from "./failure.js";
import { type Query, select, write } from "./query.js";
import { dropConnection, Session } from "./session.js";
import { addressOf } from "./target.js";

export const IDLE_TIMEOUT_SECONDS = 28_800;
const READ_TIMEOUT_MS = 5000;
const GOODBYE_TIMEOUT_MS = 1000;
const MAX_WAITING_FOR_CONNECTION = 10_000;

/** Nothing that correctness depends on is inherited from the server's defaults. */
const configureSession = write(
  sql.raw(`set names utf8mb4, autocommit = 1, completion_type = 'NO_CHAIN', transaction_isolation = 'READ-COMMITTED',
    time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0,
    sql_select_limit = 18446744073709551615, sql_big_selects = 1, max_execution_time = 0, innodb_lock_wait_timeout = 1,
    lock_wait_timeout = 3, net_read_timeout = 3, net_write_timeout = 3, wait_timeout = ${IDLE_TIMEOUT_SECONDS}`),
);

/** What a pool's connections accept, and the statement that each starts with. */
export type Profile = { multipleStatements: boolean; configure: Query<void>; primaryOnly?: boolean };

const ORDINARY: Profile = { multipleStatements: true, configure: configureSession };
/** For reads that answers rest on. A server that is read-only may be a demoted primary, or a replica that is behind. */
export const PRIMARY_ONLY: Profile = { ...ORDINARY, primaryOnly: true };

/**
 * How often the pools that share one options object have lost their server. The address may lead to another by now,
 * and each older connection could take a whole deadline to show that it is dead, so none is used again.
 */
const losses = new WeakMap<PoolOptions, number>();

/** mysql2's pool, with a deadline on everything. */
export class Pool {
  private readonly driver: DriverPool;
  private readonly open = new Set<PoolConnection>();
  /** The connections that have been configured, with the count of losses at the time. */
  private readonly configured = new WeakMap<PoolConnection, number>();

  constructor(
    private readonly options: PoolOptions,
    private readonly size: number,
    private readonly profile: Profile = ORDINARY,
  ) {
    this.driver = mysql.createPool({
      ...options,
      multipleStatements: profile.multipleStatements,
      connectionLimit: size,
      maxIdle: size,
      waitForConnections: true,
      queueLimit: MAX_WAITING_FOR_CONNECTION,
    });
    this.driver.on("connection", (connection) => {
      this.open.add(connection);
      connection.on("error", () => this.open.delete(connection)).on("end", () => this.open.delete(connection));
    });
  }

  /** Lends a connection. `timeoutMs` covers the wait for it too; past that, its statements fail with `deadline`. */
  async use<Result>(timeoutMs: number, work: (session: Session) => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    const connection = await this.checkOut(timeoutMs);
    const session = new Session(connection, () => this.noReply());
    session.setDeadline(timeoutMs - (performance.now() - startedAt));
    try {
      if (!this.configured.has(connection)) {
        await session.one(this.profile.configure);
        this.configured.set(connection, this.losses);
      }
      return await work(session);
    } catch (error) {
      if (error instanceof CommitUnknown || isFailure(error, "connection", "deadline"))
        this.distrustAllSince(connection);
      throw error;
    } finally {
      session.end();
      if (session.broken) this.open.delete(connection);
      else connection.release();
    }
  }

  /** Reads outside any transaction. A connection may have died unnoticed while idle, so it gets a second try. */
  async read<Result>(work: (session: Session) => Promise<Result>, timeoutMs = READ_TIMEOUT_MS): Promise<Result> {
    const checked = (session: Session): Promise<Result> => {
      if (this.profile.multipleStatements) session.sendWithNext([this.checkForPrimary(session)]);
      return work(session);
    };
    try {
      return await this.use(timeoutMs, checked);
    } catch (error) {
      if (!isFailure(error, "connection")) throw error;
      return this.use(timeoutMs, checked);
    }
  }

  one<Result>(query: Query<Result>): Promise<Result> {
    return this.read((session) => session.one(query));
  }

  async close(): Promise<void> {
    const ended = new Promise((resolve) => this.driver.end(resolve));
    await Promise.race([ended, sleep(GOODBYE_TIMEOUT_MS, undefined, { ref: false })]);
    for (const connection of this.open) dropConnection(connection);
  }

  private get losses(): number {
    return losses.get(this.options) ?? 0;
  }

  private distrustAllSince(connection: PoolConnection): void {
    if (this.configured.get(connection) === this.losses) losses.set(this.options, this.losses + 1);
  }

  private checkForPrimary(session: Session): Query<unknown> {
    return select(sql`select @@read_only as readOnly`, ({ readOnly }: { readOnly: number }) => {
      if (!readOnly) return;
      session.closeAfterUse();
      const message = `MySQL at ${addressOf(this.options)} is read-only. The MySQL URL must lead to the primary.`;
      if (this.profile.primaryOnly) throw new MysqlFailure("connection", message);
    });
  }

  private checkOut(timeoutMs: number): Promise<PoolConnection> {
    return new Promise((resolve, reject) => {
      let late = false;
      const timer = setTimeout(() => {
        late = true;
        const allInUse = this.open.size >= this.size;
        reject(allInUse ? new MysqlFailure("overload", "No MySQL connection came free.") : this.noReply());
      }, timeoutMs);
      const ask = (): void =>
        this.driver.getConnection((error, connection) => {
          if (!error && !late && (this.configured.get(connection) ?? this.losses) < this.losses) {
            this.open.delete(connection);
            dropConnection(connection);
            ask();
            return;
          }
          clearTimeout(timer);
          if (error) reject(explainConnectError(error, this.options));
          else if (late) connection.release();
          else resolve(connection);
        });
      ask();
    });
  }

  private noReply(): MysqlFailure {
    return new MysqlFailure("deadline", `MySQL at ${addressOf(this.options)} did not answer in time. Check its load.`);
  }
}
