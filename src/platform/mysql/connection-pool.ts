import type { PoolOptions } from "mysql2";
import { isFailure, StoreFailure } from "../../ledger/failure.js";
import { Semaphore } from "../semaphore.js";
import { Connections, MysqlServer, type Profile } from "./connections.js";
import { GroupConnections } from "./group-connections.js";
import { type Query, select, write } from "./query.js";
import { READ_TIMEOUT_MS, USUAL_READ_LIMIT_MS } from "./read-limit.js";
import type { Session } from "./session.js";
import { addressOf } from "./target.js";

export const IDLE_TIMEOUT_SECONDS = 28_800;

export const OWN_CONVENTIONS = "time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";

/** Nothing that correctness depends on is inherited from the server's defaults. */
const configureWith = (readLimitMs: number): Query<void> =>
  write(
    `set names utf8mb4, autocommit = 1, completion_type = 'NO_CHAIN', transaction_isolation = 'READ-COMMITTED',
    ${OWN_CONVENTIONS}, sql_safe_updates = 0,
    sql_select_limit = 18446744073709551615, sql_big_selects = 1,
    max_execution_time = ${readLimitMs}, innodb_lock_wait_timeout = 1,
    lock_wait_timeout = 3, net_read_timeout = 3, net_write_timeout = 3, wait_timeout = ${IDLE_TIMEOUT_SECONDS}`,
  );

type PoolProfile = Profile & { primaryOnly?: boolean };

const ORDINARY: PoolProfile = {
  options: { multipleStatements: true },
  configure: configureWith(USUAL_READ_LIMIT_MS),
  limitsReads: true,
};
/** Users' writers run on these too, and Drizzle's columns expect a DECIMAL as text. */
export const FOR_ROUNDS: PoolProfile = {
  configure: configureWith(0),
  options: { ...ORDINARY.options, decimalNumbers: false },
};

/** For reads that answers rest on. A server that is read-only may be a demoted primary, or a replica that is behind. */
export const PRIMARY_ONLY: PoolProfile = { ...FOR_ROUNDS, primaryOnly: true };

function connectionsTo(server: MysqlServer, size: number, profile: Profile): Connections | GroupConnections {
  return server.members.length > 0
    ? new GroupConnections(server, size, profile)
    : new Connections(server, size, profile);
}

/** Lends a number of connections in turn. */
export class ConnectionPool {
  readonly server: MysqlServer;
  private readonly lender: ConnectionPool | Connections | GroupConnections;
  private readonly turns: Semaphore;

  /** Given another pool, this is a share of it: its callers can take only `size` of that pool's connections. */
  constructor(
    source: PoolOptions | MysqlServer | ConnectionPool,
    size: number,
    private readonly profile: PoolProfile = source instanceof ConnectionPool ? source.profile : ORDINARY,
  ) {
    this.lender =
      source instanceof ConnectionPool
        ? source
        : connectionsTo(source instanceof MysqlServer ? source : new MysqlServer(source), size, profile);
    this.server = this.lender.server;
    this.turns = new Semaphore(size, { foresees: true });
  }

  /**
   * Waits up to `timeoutMs` for a connection, and gives `work` as long again. Time in the queue says nothing of the
   * server, so it must not use up the deadline by which the server counts as lost.
   */
  use<Result>(timeoutMs: number, work: (session: Session) => Promise<Result>): Promise<Result> {
    return this.lend(timeoutMs, work, performance.now() + timeoutMs);
  }

  /** Reads outside any transaction. A connection may have died unnoticed while idle, so it gets a second try. */
  async read<Result>(work: (session: Session) => Promise<Result>, timeoutMs = READ_TIMEOUT_MS): Promise<Result> {
    const checked = (session: Session): Promise<Result> => {
      session.sendWithNext([this.checkForPrimary(session)]);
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

  close(): Promise<void> {
    return this.lender.close();
  }

  private async lend<Result>(
    timeoutMs: number,
    work: (session: Session) => Promise<Result>,
    waitUntil: number,
  ): Promise<Result> {
    const turn = this.turns.enter(waitUntil);
    if (turn !== true && !(await turn)) throw new StoreFailure("overload", "No MySQL connection came free.");
    try {
      const { lender } = this;
      return await (lender instanceof ConnectionPool
        ? lender.lend(timeoutMs, work, waitUntil)
        : lender.lend(timeoutMs, work));
    } finally {
      this.turns.leave();
    }
  }

  private checkForPrimary(session: Session): Query<unknown> {
    const statement = "select @@read_only or @@innodb_read_only or @@transaction_read_only as readOnly";
    return select(statement, ({ readOnly }: { readOnly: number }) => {
      if (!readOnly) return;
      session.closeAfterUse();
      const message = `MySQL at ${addressOf(this.server.options)} is read-only. The MySQL URL must lead to the primary.`;
      // A group's member that is read-only has a successor, whose sales it may not have yet.
      if (this.profile.primaryOnly || this.server.members.length > 0) throw new StoreFailure("connection", message);
    });
  }
}
