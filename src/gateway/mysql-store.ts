import { createHmac } from "node:crypto";
import { sql } from "drizzle-orm";
import type { Store } from "../engine/ports.js";
import { readClockUnder } from "../features/feed/salt.js";
import { secrets } from "../features/feed/tables.js";
import { findItems } from "../features/items/item-queries.js";
import { statementsOn } from "../features/items/shard-queries.js";
import { findOverdueHolds } from "../features/sales/storage/deadlines.js";
import { StoreFailure } from "../ledger/failure.js";
import type { Found } from "../ledger/tables.js";
import { writeBriefly } from "../platform/mysql/brief-write.js";
import type { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { type Query, select } from "../platform/mysql/query.js";
import { readRows, writeRows } from "../platform/mysql/row-queries.js";
import { transact } from "../platform/mysql/transaction.js";
import type { Writers } from "../platform/mysql/user/writers.js";
import { withoutCaller } from "../platform/without-caller.js";

/** Gateways whose formats differ cannot open each other's messages, and so take turns at the gates. */
const MESSAGE_FORMAT = 3;

const readMessageSecret = select(
  sql`select secret from ${secrets} where name = 'messages'`,
  (row: { secret: Buffer }) => row.secret,
);

/** Unlike `PLACE`, it stays when the server moves to another machine, so that gateways keep one key. */
const readOrigin = select(
  sql`select sha2(concat(@@server_uuid, database()), 256) as origin`,
  (row: { origin: string }) => row.origin,
);

/** Separate pools, so that blocked items cannot take the connections that sales need. */
export type StorePools = {
  /** For the shared lanes, and the reads without locks that feed them. */
  rounds: ConnectionPool;
  /** For transactions that expect to wait for a lock. */
  waitingRounds: ConnectionPool;
  /** For KILL, which must not wait behind rounds or long reads. */
  control: ConnectionPool;
};

/** The engine's store, on MySQL. */
export function mysqlStore({ rounds, waitingRounds, control }: StorePools, writers: Writers, salt: string): Store {
  return {
    writerNames: writers.names,

    async read(refs, reads) {
      // A call in the caller's own transaction may be the one that loads the catalog for all.
      const [items, ...rest] = await withoutCaller(() =>
        rounds.read((session) =>
          session.all([findItems(refs), ...reads.map((read) => readRows(read, "none", salt)), readClockUnder(salt)]),
        ),
      );
      return { items, found: rest.slice(0, -1) as Found[], now: rest.at(-1) as string };
    },

    async readSealKey() {
      const [[secret], [origin]] = await rounds.read((session) => session.all([readMessageSecret, readOrigin]));
      if (!secret)
        throw new StoreFailure("statement", "The database has no key for messages. Run `stockgate migrate`.");
      // A dump or a replica has the same secret. A disk snapshot has the same origin, but `Neighbours` keeps it out.
      return createHmac("sha256", secret).update(`${MESSAGE_FORMAT} ${origin}`).digest();
    },

    findOverdueHolds: (page) => findOverdueHolds(rounds, page),

    transact: ({ timeoutMs, expectsToWait, dirty }, work) =>
      transact(
        expectsToWait ? waitingRounds : rounds,
        { timeoutMs, isolation: dirty ? "read uncommitted" : undefined },
        (session) =>
          work({
            read: statementsOn(session, salt).read,
            async write(writes, waitMs, writerWork = []) {
              const queries: Query<unknown>[] = writes.flatMap((write) => writeRows(write, salt));
              if (writerWork.length > 0) queries.push(writers.prepare(session));
              const [id = 0] = await (waitMs === null
                ? session.all(queries)
                : writeBriefly(session, control, waitMs, queries));
              if (writerWork.length > 0) await writers.run(session, writerWork);
              return id as number;
            },
          }),
      ),
  };
}
