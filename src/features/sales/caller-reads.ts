import { Batcher } from "../../engine/batcher.js";
import type { Clock, StoreTransaction } from "../../engine/ports.js";
import { groupBy } from "../../ledger/group-by.js";
import type { ShardSet } from "../../ledger/item.js";
import type { Found, Read } from "../../ledger/tables.js";
import { keyText } from "../../ledger/tables.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readPlace, write } from "../../platform/mysql/query.js";
import { readRows } from "../../platform/mysql/row-queries.js";
import { commit } from "../../platform/mysql/transaction.js";
import { withoutCaller } from "../../platform/without-caller.js";
import { readClockUnder } from "../feed/salt.js";
import { readShards } from "../items/shard-queries.js";

const READ_TIMEOUT_MS = 5000;
const seeUncommitted = write("set transaction isolation level read uncommitted");
const begin = write("begin");

export type Seen = Awaited<ReturnType<StoreTransaction["read"]>> & { place: string };
type Wish = {
  wanted: ShardSet;
  reads: readonly Read[];
  weight: number;
  resolve(seen: Seen): void;
  reject(error: unknown): void;
};

/** Reads in READ UNCOMMITTED, for calls in callers' transactions. Those that ask at the same time share a round trip. */
export class CallerReads {
  private readonly batcher: Batcher<Wish>;

  constructor(
    private readonly pool: ConnectionPool,
    clock: Clock,
    private readonly salt: string,
  ) {
    this.batcher = new Batcher<Wish>(
      clock,
      (wishes) => this.read(wishes),
      (wishes, error) => {
        for (const { reject } of wishes) reject(error);
      },
    );
  }

  /** The read begins after this call, so it shows all that the caller has locked or written by now. */
  peek(wanted: ShardSet, reads: readonly Read[]): Promise<Seen> {
    const weight = reads.reduce((sum, { keys }) => sum + keys.length, 1 + wanted.size);
    return new Promise((resolve, reject) =>
      withoutCaller(() => this.batcher.push({ wanted, reads, weight, resolve, reject })),
    );
  }

  private async read(wishes: readonly Wish[]): Promise<void> {
    const allWanted = new Map<number, Set<number>>();
    for (const [itemId, numbers] of wishes.flatMap(({ wanted }) => [...wanted])) {
      allWanted.set(itemId, new Set([...(allWanted.get(itemId) ?? []), ...numbers]));
    }
    const alike = groupBy(
      wishes.flatMap(({ reads }) => reads),
      sourceOf,
    );
    const queries = Array.from(alike.values(), (reads) =>
      readRows({ ...(reads[0] as Read), keys: reads.flatMap(({ keys }) => keys) }, "none", this.salt),
    );
    const [, , place, shards, now, ...found] = await this.pool.read(async (session) => {
      try {
        return await session.all([
          seeUncommitted,
          begin,
          readPlace,
          readShards(allWanted, "none"),
          readClockUnder(this.salt),
          ...queries,
          commit,
        ]);
      } catch (error) {
        // MySQL has stopped short of the COMMIT.
        session.closeAfterUse();
        throw error;
      }
    }, READ_TIMEOUT_MS);
    const bySource = groupBy(found.slice(0, -1) as Found[], sourceOf);
    for (const { wanted, reads, resolve } of wishes) {
      resolve({
        place,
        now,
        shards: shards.filter(({ itemId, shard }) => wanted.get(itemId)?.has(shard)),
        found: reads.map((read) => shareOf(read, bySource.get(sourceOf(read))?.[0] as Found)),
      });
    }
  }
}

const sourceOf = ({ index, scan }: Read | Found): object => scan ?? index;

/** Copies, since a round changes its rows in place. */
function shareOf({ index, keys, scan }: Read, all: Found): Found {
  if (scan) return all;
  const byKey = new Map(all.rows.map((row) => [keyText(index, row), row]));
  const rows = keys.map((key) => byKey.get(keyText(index, key))).filter((row) => row !== undefined);
  return { index, rows: rows.map((row) => ({ ...row })) };
}
