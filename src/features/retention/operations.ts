import { z } from "zod";
import type { Attributed } from "../../ledger/events.js";
import { byOf } from "../../ledger/events.js";
import type { Refusal } from "../../ledger/refusals.js";
import { userId } from "../../ledger/values.js";
import { operation, optional, required } from "../../platform/operations/operation.js";
import { onlyOk } from "../../platform/operations/schemas.js";
import { CONSUMER_KINDS } from "../feed/consumers.js";
import { reopenItem } from "../items/change-item.js";
import { SKU, WITH_ITEM } from "../items/operations.js";
import { item } from "../items/results.js";
import type { ItemResult, ReopenResult } from "../items/types.js";
import { archiveItem } from "./archive.js";
import { cancelItem } from "./cancel.js";
import { eraseUser } from "./erase.js";
import { prune } from "./prune.js";
import type { RehearsalInput } from "./rehearsals.js";
import { beginRehearsal, endRehearsal, rehearsalInput } from "./rehearsals.js";
import type { ArchiveResult, CancelResult, EndingInput, EraseResult, PruneInput, PruneResult } from "./types.js";
import { endingInput, pruneInput, reopenInput } from "./types.js";
import type { LongWork } from "./walk.js";

declare module "../../platform/operations/operation.js" {
  interface Context {
    longWork: LongWork;
  }
}

const ENDING = optional("input", endingInput);

const [ok, count] = [z.literal(true), z.int()];
const behind = z.array(z.object({ kind: z.enum(CONSUMER_KINDS), name: z.string(), cursor: z.string() }));

// Each `long` one works in short steps. After a failure or a `busy`, the same call goes on where it stopped.
export const RETENTION_OPERATIONS = {
  items: {
    /** Closes the item, releases its holds and refunds its sales, whose payments are then to pay back. */
    cancel: operation({
      role: "admin",
      writes: true,
      long: true,
      args: [SKU, ENDING],
      run: ({ longWork }, sku: string, input: EndingInput = {}): Promise<CancelResult> =>
        cancelItem(longWork, sku, input),
      refusals: ["unknown_item"],
      route: {
        at: "POST /v1/items/:sku/cancel",
        operationId: "cancelItem",
        summary: "Close an item, release its holds and refund its sales.",
        result: z.object({ ok, item, released: count, refunded: count }),
      },
    }),

    /** The only way back from `cancel`. The item sells by its settings again, and what was refunded stays so. */
    reopen: operation({
      role: "admin",
      writes: true,
      args: [SKU, optional("input", reopenInput)],
      run: ({ pools, engine }, sku: string, input: Attributed = {}): Promise<ReopenResult> =>
        reopenItem(pools.reads, engine, sku, byOf(input)),
      refusals: ["unknown_item", "invalid_state"],
      route: {
        at: "POST /v1/items/:sku/reopen",
        operationId: "reopenItem",
        summary: "Take a cancellation back, so that the item sells by its settings again.",
        replays: true,
        ...WITH_ITEM,
      },
    }),

    /** Takes a finished item out of lists, sales and audits for good, and frees its sku. Its reservations stay. */
    archive: operation({
      role: "admin",
      writes: true,
      long: true,
      args: [SKU, ENDING],
      run: ({ longWork }, sku: string, input: EndingInput = {}): Promise<ArchiveResult> =>
        archiveItem(longWork, sku, input),
      refusals: ["unknown_item", "invalid_state"],
      route: {
        at: "POST /v1/items/:sku/archive",
        operationId: "archiveItem",
        summary: "Take a finished item out of use, and free its sku.",
        result: z.object({ ok, reservations: count, replayed: z.boolean() }),
      },
    }),
  },

  users: {
    /** Takes the user's id, keys and metadata out of every table. No stock figure changes. */
    erase: operation({
      role: "admin",
      writes: true,
      long: true,
      args: [required("userId", userId), ENDING],
      run: ({ longWork }, userId: string | number, input: EndingInput = {}): Promise<EraseResult> =>
        eraseUser(longWork, String(userId), input),
      refusals: ["invalid_state"],
      route: {
        at: "DELETE /v1/users/:userId",
        operationId: "eraseUser",
        summary: "Take a user's id, keys and metadata out of every table.",
        result: z.object({ ok, reservations: count, entries: count, events: count }),
      },
    }),
  },

  /** Deletes the events, archived items' reservations, finished queues and `once` results from before a time. */
  prune: operation({
    role: "admin",
    writes: true,
    long: true,
    args: [required("input", pruneInput)],
    run: ({ longWork }, input: PruneInput): Promise<PruneResult> => prune(longWork, input),
    route: {
      at: "POST /v1/prune",
      operationId: "prune",
      summary: "Delete old events, and what else has ended before a time.",
      result: z.object({
        ok,
        events: count,
        reservations: count,
        items: count,
        queues: count,
        onceResults: count,
        behind,
      }),
    },
  }),

  rehearsals: {
    /** Makes an item for a load test. It sells as any other, but is in no list and has no events. */
    begin: operation({
      role: "admin",
      writes: true,
      notInBatch: true,
      args: [required("input", rehearsalInput)],
      run: ({ pools, engine }, input: RehearsalInput): Promise<ItemResult> =>
        beginRehearsal(pools.longWork, engine, input),
      route: {
        at: "POST /v1/rehearsals",
        operationId: "beginRehearsal",
        summary: "Make an item for a load test, which is in no list and has no events.",
        status: 201,
        ...WITH_ITEM,
      },
    }),

    /** Deletes such an item and its reservations. Any other sku is `unknown_item`. */
    end: operation({
      role: "admin",
      writes: true,
      notInBatch: true,
      args: [SKU],
      run: ({ pools, engine }, sku: string): Promise<{ ok: true } | Refusal> =>
        endRehearsal(pools.longWork, engine, sku),
      refusals: ["unknown_item"],
      route: {
        at: "DELETE /v1/rehearsals/:sku",
        operationId: "endRehearsal",
        summary: "Delete a rehearsal's item and its reservations.",
        result: onlyOk,
      },
    }),
  },
};
