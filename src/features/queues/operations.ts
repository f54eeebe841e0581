import { z } from "zod";
import { name, userId } from "../../ledger/values.js";
import { operation, optional, required } from "../../platform/operations/operation.js";
import { auditOf } from "../../platform/operations/schemas.js";
import { findAll } from "../items/item-reads.js";
import { auditQueue } from "./audit-queue.js";
import type {
  CreateQueueInput,
  JoinInput,
  ListEntriesQuery,
  ListQueuesQuery,
  PollOptions,
  UpdateQueueInput,
} from "./inputs.js";
import {
  createQueueInput,
  entryToken,
  joinInput,
  listEntriesQuery,
  listQueuesQuery,
  pollOptions,
  updateQueueInput,
} from "./inputs.js";
import { pageOfEntries, pageOfQueues } from "./queue-reads.js";
import type { QueueReads, Queues } from "./queues.js";
import { unknownEntry, unknownQueue } from "./refusals.js";
import { entry, queue } from "./results.js";
import type { Entry, EntryPage, EntryResult, PublicEntry, Queue, QueueAudit, QueuePage, QueueResult } from "./types.js";
import { QUEUE_CHECKS } from "./types.js";

declare module "../../platform/operations/operation.js" {
  interface Context {
    queues: Queues;
    queueReads: QueueReads;
  }
}

const [NAME, USER_ID, POLL] = [required("name", name), required("userId", userId), optional("options", pollOptions)];

const WITH_QUEUE = { result: queue, body: (result: { queue: Queue }): Queue => result.queue };
const CHANGES_ENTRY = {
  result: entry,
  body: (result: { entry: Entry }): Entry => result.entry,
  replays: true,
} as const;

export const QUEUE_OPERATIONS = {
  /** Waiting rooms, raffles, presales and waiting lists. */
  queues: {
    /** From its answer on, every gateway enforces the queue. */
    create: operation({
      role: "admin",
      writes: true,
      args: [required("input", createQueueInput)],
      run: ({ queues }, input: CreateQueueInput): Promise<QueueResult> => queues.create(input),
      refusals: ["unknown_item", "queue_exists", "item_in_queue"],
      route: {
        at: "POST /v1/queues",
        operationId: "createQueue",
        summary: "Put items under a waiting room or a waiting list.",
        status: 201,
        ...WITH_QUEUE,
      },
    }),

    get: operation({
      role: "shop",
      writes: false,
      args: [NAME],
      run: async ({ queueReads }, name: string): Promise<Queue | null> =>
        (await queueReads.overview(name))?.toQueue() ?? null,
      refusals: ["unknown_queue"],
      route: {
        at: "GET /v1/queues/:name",
        operationId: "getQueue",
        summary: "Read a queue, its counts and its draw.",
        result: queue,
        missing: unknownQueue,
      },
    }),

    /** In order of name. Pass a page's `next` as `after` for the following one. */
    list: operation({
      role: "shop",
      writes: false,
      args: [optional("query", listQueuesQuery)],
      run: ({ pools }, query: ListQueuesQuery = {}): Promise<QueuePage> =>
        pageOfQueues(pools.reads, (skus) => findAll(pools.reads, skus), query),
      route: {
        at: "GET /v1/queues",
        operationId: "listQueues",
        summary: "List queues in order of name.",
        result: z.object({ queues: z.array(queue), next: z.string().nullable() }),
      },
    }),

    /** `null` restores a default. Open grants stay as they are. */
    update: operation({
      role: "admin",
      writes: true,
      args: [NAME, required("changes", updateQueueInput)],
      run: ({ queues }, name: string, changes: UpdateQueueInput): Promise<QueueResult> => queues.update(name, changes),
      refusals: ["unknown_queue", "queue_ended", "item_in_queue"],
      route: {
        at: "PATCH /v1/queues/:name",
        operationId: "updateQueue",
        summary: "Change a queue's settings; null restores a default.",
        replays: true,
        ...WITH_QUEUE,
      },
    }),

    /** A user with a live entry gets that one again. A new entry is always `waiting`, until it is polled. */
    join: operation({
      role: "shop",
      writes: true,
      args: [NAME, required("input", joinInput)],
      run({ queues, reservations }, name: string, { userId, lines, identities }: JoinInput): Promise<EntryResult> {
        const join = (input: JoinInput): Promise<EntryResult> =>
          queues.join(name, input, reservations.hash(identities));
        return lines ? reservations.counting({ userId, lines }, join) : join({ userId });
      },
      refusals: ["unknown_queue", "queue_ended", "limit_reached", "unknown_unit", "pool_only", "invalid_state"],
      route: {
        at: "POST /v1/queues/:name/entries",
        operationId: "joinQueue",
        summary: "Give a user a place in the queue.",
        status: 201,
        ...CHANGES_ENTRY,
      },
    }),

    /** In the order of their places, or of their users until a draw. Pass a page's `next` as `after` for the following one. */
    entries: operation({
      role: "support",
      writes: false,
      args: [NAME, optional("query", listEntriesQuery)],
      run: ({ pools, paces, queueReads }, name: string, query: ListEntriesQuery = {}): Promise<EntryPage | null> =>
        paces.lists.run(async () => {
          const overview = await queueReads.overview(name);
          return overview && pageOfEntries(pools.reads, overview, query);
        }),
      refusals: ["unknown_queue"],
      route: {
        at: "GET /v1/queues/:name/entries",
        operationId: "listEntries",
        summary: "List a queue's entries in their order.",
        result: z.object({ entries: z.array(entry), next: z.string().nullable() }),
        missing: unknownQueue,
      },
    }),

    /** Polls the user's entry. In a waiting room this also says that the user is still there, unless you `peek`. */
    entry: operation({
      role: "shop",
      writes: false,
      polls: true,
      args: [NAME, USER_ID, POLL],
      run: ({ queues }, name: string, userId: string | number, options?: PollOptions): Promise<Entry | null> =>
        queues.entry(name, String(userId), options?.peek ?? false),
      refusals: ["unknown_entry"],
      route: {
        at: "GET /v1/queues/:name/entries/:userId",
        operationId: "getEntry",
        summary: "Poll a user's entry, which also says that they are still there.",
        result: entry,
        missing: unknownEntry,
      },
    }),

    /** The same, for the buyer's browser. */
    entryByToken: operation({
      role: "shop",
      writes: false,
      polls: true,
      // Anybody can put anything in an address, so a malformed token is only an unknown one.
      args: [required("token", z.custom<string>()), POLL],
      run: async ({ queues }, token: string, options?: PollOptions): Promise<PublicEntry | null> =>
        entryToken.safeParse(token).success ? queues.entryByToken(token, options?.peek ?? false) : null,
    }),

    /** Gives up the place, the turn or the hold. */
    leave: operation({
      role: "shop",
      writes: true,
      args: [NAME, USER_ID],
      run: ({ queues }, name: string, userId: string | number): Promise<EntryResult> =>
        queues.leave(name, String(userId)),
      refusals: ["unknown_queue", "unknown_entry"],
      route: {
        at: "DELETE /v1/queues/:name/entries/:userId",
        operationId: "leaveQueue",
        summary: "Give up a user's place, turn or hold.",
        ...CHANGES_ENTRY,
      },
    }),

    /** Checks the queue's counts against its entries and their holds. Takes no lock. */
    audit: operation({
      role: "support",
      writes: false,
      args: [NAME],
      run: ({ pools }, name: string): Promise<QueueAudit> => auditQueue(pools.longWork, name),
      refusals: ["unknown_queue", "timeout"],
      route: {
        at: "GET /v1/queues/:name/audit",
        operationId: "auditQueue",
        summary: "Check a queue's counts against its entries.",
        result: auditOf(QUEUE_CHECKS),
        missing: unknownQueue,
      },
    }),
  },
};
