import type { Engine } from "../engine/engine.js";
import type { FeedIndex } from "../features/feed/feed-index.js";
import { Pace } from "../features/feed/pace.js";
import { changeSettings } from "../features/items/change-item.js";
import type { ItemResult } from "../features/items/types.js";
import { archiveItem } from "../features/retention/archive.js";
import { cancelItem } from "../features/retention/cancel.js";
import { eraseUser } from "../features/retention/erase.js";
import { prune } from "../features/retention/prune.js";
import {
  type ArchiveResult,
  type CancelResult,
  type EndingInput,
  type EraseResult,
  endingInput,
  type PruneInput,
  type PruneResult,
  pruneInput,
  reopenInput,
} from "../features/retention/types.js";
import type { LongWork } from "../features/retention/walk.js";
import type { Attributed } from "../ledger/events.js";
import { byOf } from "../ledger/events.js";
import { parse } from "../ledger/parse.js";
import { name, userId } from "../ledger/values.js";
import type { InFlight } from "./in-flight.js";
import type { Pools } from "./open-pools.js";

/** In a rush, all of a gateway's jobs together work for an eighth of the time. */
const REST_PER_MS = 7;

// Each of these works in short steps. After a failure or a `busy`, the same call goes on where it stopped.

export interface ItemEndings {
  /** Closes the item, releases its holds and refunds its sales, whose payments are then to pay back. */
  cancel(sku: string, input?: EndingInput | null): Promise<CancelResult>;
  /** The only way back from `cancel`. The item sells by its settings again, and what was refunded stays so. */
  reopen(sku: string, input?: Attributed | null): Promise<ItemResult>;
  /** Takes a finished item out of lists, sales and audits for good, and frees its sku. Its reservations stay. */
  archive(sku: string, input?: EndingInput | null): Promise<ArchiveResult>;
}

export interface EndingCalls {
  readonly users: {
    /** Takes the user's id, keys and metadata out of every table. No stock figure changes. */
    erase(userId: string | number, input?: EndingInput | null): Promise<EraseResult>;
  };
  /** Deletes the events, archived items' reservations, finished queues and `once` results from before a time. */
  prune(input: PruneInput): Promise<PruneResult>;
}

export function endingCalls(
  calls: InFlight,
  engine: Engine,
  pools: Pools,
  { builders, pace: { signal } }: FeedIndex,
): EndingCalls & ItemEndings {
  const work: LongWork = { engine, builders, pace: new Pace(pools.reads, REST_PER_MS, signal) };
  const inputOf = (given: unknown): EndingInput => parse(endingInput, given ?? {}, "input");
  return {
    cancel: (sku, input) => calls.write(() => cancelItem(work, parse(name, sku, "sku"), inputOf(input))),
    reopen: (sku, input) =>
      calls.write(() => {
        const by = byOf(parse(reopenInput, input ?? {}, "input"));
        return changeSettings(pools.reads, engine, { kind: "reopen", sku: parse(name, sku, "sku"), by });
      }),
    archive: (sku, input) => calls.write(() => archiveItem(work, parse(name, sku, "sku"), inputOf(input))),
    users: {
      erase: (user, input) => calls.write(() => eraseUser(work, String(parse(userId, user, "userId")), inputOf(input))),
    },
    prune: (input) => calls.write(() => prune(work, parse(pruneInput, input, "input"))),
  };
}
