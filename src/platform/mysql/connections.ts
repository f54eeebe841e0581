import type { Duplex } from "node:stream";
import { sql } from "drizzle-orm";
import mysql, { type Pool as DriverPool, type PoolConnection, type PoolOptions } from "mysql2";
import pTimeout from "p-timeout";
import { CommitUnknown, isFailure, StoreFailure } from "../../ledger/failure.js";
import { withoutCaller } from "../without-caller.js";
import { explainConnectError } from "./explain-connect-error.js";
import { type Query, select } from "./query.js";
import { READ_TIMEOUT_MS, ReadLimit, restoreUsualLimit } from "./read-limit.js";
import { dropConnection, Session } from "./session.js";
import { addressOf, type DriverOptions, MEMBERS, openSocket } from "./target.js";

const GOODBYE_TIMEOUT_MS = 1000;

const readPacketLimit = select(sql`select @@max_allowed_packet as bytes`, (row: { bytes: number }) => row.bytes);

/** One MySQL address, and what any of the pools on it has learnt. */
export class MysqlServer {
  /**
   * How often it has been lost. The address may lead to another by now, and each older connection could take a whole
   * deadline to show that it is dead, so none is used again.
   */
  losses = 0;
  /** If the address lists a group's hosts, one for each. */
  readonly members: readonly MysqlServer[];

  constructor(
    readonly options: DriverOptions,
    /** When a write last failed for lack of space. A group's members share it. */
    readonly space = { fullAt: Number.NEGATIVE_INFINITY },
  ) {
    this.members = options[MEMBERS]?.map((member) => new MysqlServer(member, space)) ?? [];
  }
}

/** The driver's options for a pool's connections, and the statement that each starts with. `limitsReads` is for `ReadLimit`. */
export type Profile = { options: PoolOptions; configure: Query<void>; limitsReads?: boolean };

/** mysql2's pool, with a deadline on everything. Nobody queues here, since `ConnectionPool` does that. */
export class Connections {
  private readonly driver: DriverPool;
  private readonly open = new Set<PoolConnection>();
  /** mysql2 shows no connection before it has logged in. Until then its socket is known by its own copy of the options. */
  private readonly connecting = new Map<object, Duplex>();
  private readonly configured = new WeakMap<PoolConnection, { losses: number; packetLimit: number | undefined }>();
  /** Those that long work has left with another limit on reads than the usual one. */
  private readonly usedForLong = new WeakSet<PoolConnection>();
  /** Each ends one wait for a connection, or one session. */
  private readonly interrupts = new Set<(failure: StoreFailure) => void>();

  constructor(
    readonly server: MysqlServer,
    size: number,
    private readonly profile: Profile,
  ) {
    const limits = { connectionLimit: size, maxIdle: size, waitForConnections: true, queueLimit: 0 };
    const stream = (opening: { config: PoolOptions }): Duplex => {
      const socket = openSocket(server.options.stream, opening);
      this.connecting.set(opening.config, socket);
      return socket.once("close", () => this.connecting.delete(opening.config));
    };
    this.driver = mysql.createPool({ ...server.options, ...profile.options, ...limits, stream });
    this.driver.on("connection", (connection) => {
      this.connecting.delete(connection.config);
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
    const abandon = (failure: StoreFailure): void => session.abandon(failure);
    this.interrupts.add(abandon);
    try {
      if (!this.configured.has(connection)) await this.configure(session);
      session.packetLimit = this.configured.get(connection)?.packetLimit ?? session.packetLimit;
      if (this.profile.limitsReads) await this.limitReads(session, timeoutMs, performance.now() - startedAt);
      return await work(session);
    } catch (error) {
      if (timedOut || error instanceof CommitUnknown || isFailure(error, "connection")) this.noteLoss(connection);
      if (isFailure(error, "full")) this.server.space.fullAt = performance.now();
      throw error;
    } finally {
      this.interrupts.delete(abandon);
      session.end();
      if (session.broken) this.open.delete(connection);
      else connection.release();
    }
  }

  /** Fails all that is under way, and uses none of its connections again. */
  interrupt(failure: StoreFailure): void {
    this.server.losses += 1;
    for (const interrupt of this.interrupts) interrupt(failure);
  }

  async close(): Promise<void> {
    const ended = new Promise((resolve) => this.driver.end(resolve));
    // Only an error stops the driver's timer, which would keep the process alive.
    for (const socket of this.connecting.values()) socket.destroy(new Error("The pool is closed."));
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
      const giveUp = (failure: StoreFailure): void => {
        late = true;
        stopWaiting();
        reject(failure);
      };
      const timer = setTimeout(() => giveUp(this.noReply()), timeoutMs);
      const stopWaiting = (): void => {
        clearTimeout(timer);
        this.interrupts.delete(giveUp);
      };
      this.interrupts.add(giveUp);
      const ask = (): void =>
        this.driver.getConnection((error, connection) => {
          const { losses, options } = this.server;
          if (!error && !late && (this.configured.get(connection)?.losses ?? losses) < losses) {
            this.open.delete(connection);
            dropConnection(connection);
            ask();
            return;
          }
          stopWaiting();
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
