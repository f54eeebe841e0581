import { groupBy } from "../../ledger/group-by.js";
import type { ConnectionRow, MetadataLock } from "./wait-queries.js";

/** `blockingThread` is undefined where nobody in the way can be named. */
export type MetadataWait = { wanted: MetadataLock; blockingThread: number | undefined };

/** What statements and transactions take on the tables they use. These never block each other. */
const EVERYDAY_ON_OBJECT = /^SHARED(_HIGH_PRIO|_READ|_WRITE|_WRITE_LOW_PRIO|_UPGRADABLE)?$/;
/** On these, every write takes INTENTION_EXCLUSIVE, and SHARED is what stops the writes. */
const SCOPES = ["global", "commit", "backup lock", "schema", "tablespace"];

function isEveryday({ object, mode }: MetadataLock): boolean {
  return SCOPES.includes(object) ? mode === "INTENTION_EXCLUSIVE" : EVERYDAY_ON_OBJECT.test(mode);
}

/** A schema change waits for every transaction that has used the table, and everybody else then waits for it. */
function isInTheWay(other: MetadataLock, wanted: MetadataLock): boolean {
  if (other.thread === wanted.thread || (other.mode === "SHARED" && wanted.mode === "SHARED")) return false;
  return isEveryday(wanted) ? !isEveryday(other) : other.status === "GRANTED";
}

export function pairMetadataLocks(locks: readonly MetadataLock[]): MetadataWait[] {
  const byObject = groupBy(locks, ({ object, schema, name }) => JSON.stringify([object, schema, name]));
  return [...byObject.values()].flatMap((onObject) =>
    onObject
      .filter(({ status }) => status === "PENDING")
      .flatMap((wanted) =>
        withBlockers(
          wanted,
          onObject.filter((other) => isInTheWay(other, wanted)),
        ),
      ),
  );
}

/** FLUSH TABLES waits, with no lock to show for it, for the older statements that have a table open. */
export function pairFlushWaits(connections: readonly ConnectionRow[], tableUsers: readonly number[]): MetadataWait[] {
  return connections
    .filter(({ awaitsFlush }) => awaitsFlush)
    .flatMap(({ thread, statementMs }) => {
      const wanted = { thread, object: "table flush", schema: null, name: null, mode: "FLUSH", status: "PENDING" };
      const older = connections.filter(
        (other) =>
          tableUsers.includes(other.thread) && !other.idle && !other.awaitsFlush && other.statementMs >= statementMs,
      );
      return withBlockers(wanted, older);
    });
}

function withBlockers(wanted: MetadataLock, blockers: readonly { thread: number }[]): MetadataWait[] {
  const threads = new Set(blockers.map(({ thread }) => thread));
  return [...(threads.size > 0 ? threads : [undefined])].map((blockingThread) => ({ wanted, blockingThread }));
}
