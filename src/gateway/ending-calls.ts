import type { Attributed } from "../domain/attribution.js";
import { byOf } from "../domain/attribution.js";
import * as rules from "../domain/ending.js";
import { parse } from "../domain/parse.js";
import type { ItemResult } from "../domain/types.js";
import { name, userId } from "../domain/values.js";
import { archiveItem } from "../ending/archive.js";
import { cancelItem } from "../ending/cancel.js";
import { eraseUser } from "../ending/erase.js";
import { prune } from "../ending/prune.js";
import type { Engine } from "../engine/engine.js";
import { Pace } from "../feed/pace.js";
import { changeSettings } from "../inventory/items.js";
import type { InFlight } from "./in-flight.js";
import type { Pools } from "./open-pools.js";

/** In a rush, all of a gateway's jobs together work for an eighth of the time. */
const REST_PER_MS = 7;

// Each of these works in short steps. After a failure or a `busy`, the same call goes on where it stopped.

export interface ItemEndings {
  /** Closes the item, releases its holds and refunds its sales, whose payments are then to pay back. */
  cancel(sku: string, input?: rules.EndingInput | null): Promise<rules.CancelResult>;
  /** The only way back from `cancel`. The item sells by its settings again, and what was refunded stays so. */
  reopen(sku: string, input?: Attributed | null): Promise<ItemResult>;
  /** Takes a finished item out of lists, sales and audits for good, and frees its sku. Its reservations stay. */
  archive(sku: string, input?: rules.EndingInput | null): Promise<rules.ArchiveResult>;
}

export interface EndingCalls {
  readonly users: {
    /** Takes the user's id, keys and metadata out of every table. No stock figure changes. */
    erase(userId: string | number, input?: rules.EndingInput | null): Promise<rules.EraseResult>;
  };
  /** Deletes the events, archived items' reservations, finished queues and `once` results from before a time. */
  prune(input: rules.PruneInput): Promise<rules.PruneResult>;
}

export function endingCalls(
  calls: InFlight,
  engine: Engine,
  pools: Pools,
  closing: AbortSignal,
): EndingCalls & ItemEndings {
  const pace = new Pace(pools.reads, REST_PER_MS, closing);
  const inputOf = (given: unknown): rules.EndingInput => parse(rules.endingInput, given ?? {}, "input");
  return {
    cancel: (sku, input) => calls.write(() => cancelItem(pace, engine, parse(name, sku, "sku"), inputOf(input))),
    reopen: (sku, input) =>
      calls.write(() => {
        const by = byOf(parse(rules.reopenInput, input ?? {}, "input"));
        return changeSettings(pools.reads, engine, { kind: "reopen", sku: parse(name, sku, "sku"), by });
      }),
    archive: (sku, input) => calls.write(() => archiveItem(pace, engine, parse(name, sku, "sku"), inputOf(input))),
    users: {
      erase: (user, input) => calls.write(() => eraseUser(pace, String(parse(userId, user, "userId")), inputOf(input))),
    },
    prune: (input) => calls.write(() => prune(pace, parse(rules.pruneInput, input, "input"))),
  };
}
