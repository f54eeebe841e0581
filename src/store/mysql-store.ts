import { createHmac } from "node:crypto";
import { sql } from "drizzle-orm";
import { StoreFailure } from "../domain/failure.js";
import { type Found, isLocked } from "../domain/tables.js";
import type { Store, StoreTransaction } from "../engine/ports.js";
import { writeBriefly } from "../mysql/brief-write.js";
import type { ConnectionPool } from "../mysql/connection-pool.js";
import { type Query, readClock, select } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { transact } from "../mysql/transaction.js";
import type { Writers } from "../mysql/user/writers.js";
import { withoutCaller } from "../mysql/without-caller.js";
import { findOverdueHolds } from "./hold-queries.js";
import { findItems } from "./item-queries.js";
import { readRows, writeRows } from "./row-queries.js";
import { secrets } from "./schema.js";
import { readShards } from "./shard-queries.js";

/** Gateways whose formats differ cannot open each other's messages, and so take turns at the gates. */
const MESSAGE_FORMAT = 1;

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
export function mysqlStore({ rounds, waitingRounds, control }: StorePools, writers: Writers): Store {
  return {
    writerNames: writers.names,

    async read(skus, reads) {
      // A call in the caller's own transaction may be the one that loads the catalog for all.
      const [items, ...rest] = await withoutCaller(() =>
        rounds.read((session) =>
          session.all([findItems(skus), ...reads.map((read) => readRows(read, "none")), readClock]),
        ),
      );
      return { items, ...foundAndNow(rest) };
    },

    async readSealKey() {
      const [[secret], [origin]] = await rounds.read((session) => session.all([readMessageSecret, readOrigin]));
      if (!secret)
        throw new StoreFailure("statement", "The database has no key for messages. Run `stockgate migrate`.");
      // A dump or a replica has the same secret. A disk snapshot has the same origin, but `Neighbours` keeps it out.
      return createHmac("sha256", secret).update(`${MESSAGE_FORMAT} ${origin}`).digest();
    },

    findOverdueHolds: (page) => rounds.one(findOverdueHolds(page)),

    transact: ({ timeoutMs, expectsToWait, dirty }, work) =>
      transact(
        expectsToWait ? waitingRounds : rounds,
        { timeoutMs, isolation: dirty ? "read uncommitted" : undefined },
        (session) =>
          work({
            read: readerOn(session),
            async write(writes, waitMs, writerWork = []) {
              const queries: Query<unknown>[] = writes.map(writeRows);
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

export function readerOn(session: Session): StoreTransaction["read"] {
  return async (wanted, reads, locking) => {
    const [shards, ...rest] = await session.all([
      readShards(wanted, locking),
      // A locking read waits for a key that another transaction has inserted. The INSERT's wait could not be kept short.
      ...reads.map((read) => readRows(read, isLocked(read.index) ? locking : "none")),
      readClock,
    ]);
    return { shards, ...foundAndNow(rest) };
  };
}

function foundAndNow(results: readonly [...Found[], string]): { found: Found[]; now: string } {
  return { found: results.slice(0, -1) as Found[], now: results.at(-1) as string };
}
