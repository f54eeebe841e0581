import { sql } from "drizzle-orm";
import mysql, { type Pool as DriverPool, type PoolConnection, type PoolOptions } from "mysql2";
import pTimeout from "p-timeout";
import { CommitUnknown, isFailure, StoreFailure } from "../../ledger/failure.js";
import { withoutCaller } from "../without-caller.js";
import { explainConnectError } from "./explain-connect-error.js";
import { type Query, select } from "./query.js";
import { READ_TIMEOUT_MS, ReadLimit, restoreUsualLimit } from "./read-limit.js";
import { dropConnection, Session } from "./session.js";
import { addressOf } from "./target.js";

const GOODBYE_TIMEOUT_MS = 1000;

const readPacketLimit = select(sql`select @@max_allowed_packet as bytes`, (row: { bytes: number }) => row.bytes);

/** One MySQL address, and what any of the pools on it has learnt. */
export class MysqlServer {
  /**
   * How often it has been lost. The address may lead to another by now, and each older connection could take a whole
   * deadline to show that it is dead, so none is used again.
   */
  losses = 0;
  /** When a write last failed for lack of space. */
  fullAt = Number.NEGATIVE_INFINITY;

  constructor(readonly options: PoolOptions) {}
}

/** The driver's options for a pool's connections, and the statement that each starts with. `limitsReads` is for `ReadLimit`. */
export type Profile = { options: PoolOptions; configure: Query<void>; limitsReads?: boolean };

/** mysql2's pool, with a deadline on everything. Nobody queues here, since `ConnectionPool` does that. */
export class Connections {
  private readonly driver: DriverPool;
  private readonly open = new Set<PoolConnection>();
  private readonly configured = new WeakMap<PoolConnection, { losses: number; packetLimit: number | undefined }>();
  /** Those that long work has left with another limit on reads than the usual one. */
  private readonly usedForLong = new WeakSet<PoolConnection>();

  constructor(
    readonly server: MysqlServer,
    size: number,
    private readonly profile: Profile,
  ) {
    const limits = { connectionLimit: size, maxIdle: size, waitForConnections: true, queueLimit: 0 };
    this.driver = mysql.createPool({ ...server.options, ...profile.options, ...limits });
    this.driver.on("connection", (connection) => {
      this.open.add(connection);
      connection.on("error", () => this.open.delete(connection)).on("end", () => this.open.delete(connection));
    });
  }

  /** `timeoutMs` covers connecting too. Past it, the session's statements fail with `deadline`. */
  async lend<Result>(timeoutMs: number, work: (session: Session) => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    // A new socket keeps its async context for life.
    const connection = await withoutCaller(() => this.checkOut(timeoutMs));
    let timedOut = false;
    const session = new Session(connection, () => {
      timedOut = true;
      return this.noReply();
    });
    session.setDeadline(timeoutMs - (performance.now() - startedAt));
    try {
      if (!this.configured.has(connection)) await this.configure(session);
      session.packetLimit = this.configured.get(connection)?.packetLimit ?? session.packetLimit;
      if (this.profile.limitsReads) await this.limitReads(session, timeoutMs, performance.now() - startedAt);
      return await work(session);
    } catch (error) {
      if (timedOut || error instanceof CommitUnknown || isFailure(error, "connection")) this.noteLoss(connection);
      if (isFailure(error, "full")) this.server.fullAt = performance.now();
      throw error;
    } finally {
      session.end();
      if (session.broken) this.open.delete(connection);
      else connection.release();
    }
  }

  async close(): Promise<void> {
    const ended = new Promise((resolve) => this.driver.end(resolve));
    await pTimeout(ended, { milliseconds: GOODBYE_TIMEOUT_MS, message: false });
    for (const connection of this.open) dropConnection(connection);
  }

  private async configure(session: Session): Promise<void> {
    const { configure, options } = this.profile;
    // Only Stockgate's own statements grow with a batch.
    const [, [packetLimit]] = options.multipleStatements
      ? await session.all([configure, readPacketLimit])
      : [await session.one(configure), []];
    this.configured.set(session.connection, { losses: this.server.losses, packetLimit });
  }

  private async limitReads(session: Session, timeoutMs: number, spentMs: number): Promise<void> {
    if (timeoutMs > READ_TIMEOUT_MS) {
      this.usedForLong.add(session.connection);
      session.readLimit = await session.one(ReadLimit.within(timeoutMs - spentMs));
    } else {
      if (this.usedForLong.delete(session.connection)) await session.one(restoreUsualLimit);
      session.readLimit = new ReadLimit();
    }
  }

  private noteLoss(connection: PoolConnection): void {
    if (this.configured.get(connection)?.losses === this.server.losses) this.server.losses += 1;
  }

  private checkOut(timeoutMs: number): Promise<PoolConnection> {
    return new Promise((resolve, reject) => {
      let late = false;
      const timer = setTimeout(() => {
        late = true;
        reject(this.noReply());
      }, timeoutMs);
      const ask = (): void =>
        this.driver.getConnection((error, connection) => {
          const { losses, options } = this.server;
          if (!error && !late && (this.configured.get(connection)?.losses ?? losses) < losses) {
            this.open.delete(connection);
            dropConnection(connection);
            ask();
            return;
          }
          clearTimeout(timer);
          if (error) reject(explainConnectError(error, options));
          else if (late) connection.release();
          else resolve(connection);
        });
      ask();
    });
  }

  private noReply(): StoreFailure {
    const message = `MySQL at ${addressOf(this.server.options)} did not answer in time. Check its load.`;
    return new StoreFailure("deadline", message);
  }
}
