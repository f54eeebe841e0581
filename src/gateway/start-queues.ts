import type { Engine } from "../engine/engine.js";
import { Finder } from "../engine/finder.js";
import { sleep } from "../engine/ports.js";
import { findAll } from "../features/items/item-reads.js";
import { auditQueue } from "../features/queues/audit-queue.js";
import { findEntries, findEntriesByToken } from "../features/queues/entry-queries.js";
import {
  type CreateQueueInput,
  createQueueInput,
  entryToken,
  type JoinInput,
  joinInput,
  type ListQueuesQuery,
  listQueuesQuery,
  type PollOptions,
  pollOptions,
  type UpdateQueueInput,
  updateQueueInput,
} from "../features/queues/inputs.js";
import { type FindItems, findQueues, pageOfQueues, readOverviews } from "../features/queues/queue-reads.js";
import { type QueueReads, Queues } from "../features/queues/queues.js";
import { serveQueues } from "../features/queues/serve-queues.js";
import type {
  Entry,
  EntryResult,
  PublicEntry,
  Queue,
  QueueAudit,
  QueuePage,
  QueueResult,
} from "../features/queues/types.js";
import type { Given } from "../ledger/parse.js";
import { parse } from "../ledger/parse.js";
import { pairKey } from "../ledger/tables.js";
import { name, userId } from "../ledger/values.js";
import type { CleanUp } from "../platform/clean-up.js";
import { ReadPacer } from "../platform/read-pacer.js";
import type { InFlight } from "./in-flight.js";
import type { Pools } from "./open-pools.js";

const MAX_WAITING_POLLS = 50_000;
/** A crowd that is joining asks for grants all the time. */
const BETWEEN_PASSES_MS = 50;

/** Waiting rooms, raffles, presales and waiting lists. */
export interface QueueCalls {
  /** From its answer on, every gateway enforces the queue. */
  create(input: Given<CreateQueueInput>): Promise<QueueResult>;
  get(name: string): Promise<Queue | null>;
  /** In order of name. Pass a page's `next` as `after` for the following one. */
  list(query?: ListQueuesQuery | null): Promise<QueuePage>;
  /** `null` restores a default. Open grants stay as they are. */
  update(name: string, changes: UpdateQueueInput): Promise<QueueResult>;
  /** A user with a live entry gets that one again. A new entry is always `waiting`, until it is polled. */
  join(name: string, input: Given<JoinInput>): Promise<EntryResult>;
  /** Polls the user's entry. In a waiting room this also says that the user is still there, unless you `peek`. */
  entry(name: string, userId: string | number, options?: PollOptions | null): Promise<Entry | null>;
  /** The same, for the buyer's browser. */
  entryByToken(token: string, options?: PollOptions | null): Promise<PublicEntry | null>;
  /** Gives up the place, the turn or the hold. */
  leave(name: string, userId: string | number): Promise<EntryResult>;
  /** Checks the queue's counts against its entries and their holds. Takes no lock. */
  audit(name: string): Promise<QueueAudit>;
}

export function startQueues(engine: Engine, pools: Pools, calls: InFlight, cleanUp: CleanUp): QueueCalls {
  const findItems: FindItems = (skus) => findAll(pools.reads, skus);
  const reads = queueReads(engine, pools, findItems);
  const queues = new Queues(engine, reads, serverOfQueues(engine, cleanUp));
  const nameOf = (given: string): string => parse(name, given, "name");
  const userOf = (given: string | number): string => String(parse(userId, given, "userId"));
  const peeks = (options: unknown): boolean => parse(pollOptions, options ?? {}, "options").peek ?? false;
  return {
    create: (input) => calls.write(() => queues.create(parse(createQueueInput, input, "input"))),
    get: (name) => calls.read(async () => (await reads.overview(nameOf(name)))?.toQueue() ?? null),
    list: (query) =>
      calls.read(() => pageOfQueues(pools.reads, findItems, parse(listQueuesQuery, query ?? {}, "query"))),
    update: (name, changes) =>
      calls.write(() => queues.update(nameOf(name), parse(updateQueueInput, changes, "changes"))),
    join: (name, input) => calls.write(() => queues.join(nameOf(name), parse(joinInput, input, "input"))),
    entry: (name, user, options) => calls.read(() => queues.entry(nameOf(name), userOf(user), peeks(options))),
    entryByToken: (token, options) =>
      calls.read(async () => (entryToken.safeParse(token).success ? queues.entryByToken(token, peeks(options)) : null)),
    leave: (name, user) => calls.write(() => queues.leave(nameOf(name), userOf(user))),
    audit: (name) => calls.read(() => auditQueue(pools.longWork, nameOf(name))),
  };
}

function queueReads(engine: Engine, { reads }: Pools, findItems: FindItems): QueueReads {
  const pacer = new ReadPacer(engine);
  const finderOf = <Found>(
    find: (keys: string[]) => Promise<Found[]>,
    keyOf: (found: Found) => string,
  ): Finder<Found> => new Finder(engine.ports.clock, find, keyOf, MAX_WAITING_POLLS);
  const overviews = finderOf(
    (names) => readOverviews(reads, findItems, findQueues(names)),
    ({ queue }) => queue.name,
  );
  const byUser = finderOf(
    (keys) => pacer.run(() => reads.one(findEntries(keys.map((key) => key.split("\n") as [string, string])))),
    ({ entry }) => pairKey(entry.queue, entry.userId),
  );
  const byToken = finderOf(
    (tokens) => pacer.run(() => reads.one(findEntriesByToken(tokens))),
    ({ entry }) => entry.token,
  );
  return {
    overview: (name) => overviews.find(name),
    entry: (name, userId) => byUser.find(pairKey(name, userId)),
    entryByToken: (token) => byToken.find(token),
  };
}

/** Returns the function that asks for a pass over one queue. The job makes up for a pass that fails. */
function serverOfQueues(engine: Engine, cleanUp: CleanUp): (name: string) => void {
  const [stop, wanted] = [new AbortController(), new Set<string>()];
  let serving: Promise<void> | null = null;
  async function serve(): Promise<void> {
    while (wanted.size > 0 && !stop.signal.aborted) {
      const names = [...wanted];
      wanted.clear();
      await serveQueues(engine, stop.signal, names).catch(() => {});
      await sleep(engine.ports.clock, BETWEEN_PASSES_MS, stop.signal);
    }
    serving = null;
  }
  cleanUp.add(() => {
    stop.abort();
    return serving;
  });
  return (name) => {
    wanted.add(name);
    serving ??= serve();
  };
}
