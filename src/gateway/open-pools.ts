import type { PoolOptions } from "mysql2";
import type { CleanUp } from "../platform/clean-up.js";
import { ConnectionPool, FOR_ROUNDS, PRIMARY_ONLY } from "../platform/mysql/connection-pool.js";
import { MysqlServer } from "../platform/mysql/connections.js";
import type { StorePools } from "./mysql-store.js";

/** The engine has pools of its own, so that a flood of reads cannot take the connections that sales need. */
export type Pools = StorePools & {
  readiness: ConnectionPool;
  /** For everything else. KILL, and the reads behind a caller's own transaction, use it directly. */
  general: ConnectionPool;
  /** The share of `general` that reads and new items may take. */
  reads: ConnectionPool;
  /** The share of `reads` for work that may take minutes. */
  longWork: ConnectionPool;
};

export function openPools(options: PoolOptions, cleanUp: CleanUp): Pools {
  const server = new MysqlServer(options);
  // `rounds` seldom queues: it has one for each intake, two for each busy lane, and one each for the finder and the sweep.
  const rounds = new ConnectionPool(server, 11, PRIMARY_ONLY);
  const waitingRounds = new ConnectionPool(server, 4, FOR_ROUNDS);
  // A check whose write is stuck has not shown that the other pools' connections are dead, so it shares no news.
  const readiness = new ConnectionPool(options, 1, PRIMARY_ONLY);
  const general = new ConnectionPool(server, 5);
  cleanUp.add(() => Promise.all([rounds, waitingRounds, readiness, general].map((pool) => pool.close())));
  const reads = new ConnectionPool(general, 4);
  return { rounds, waitingRounds, control: general, readiness, general, reads, longWork: new ConnectionPool(reads, 2) };
}
