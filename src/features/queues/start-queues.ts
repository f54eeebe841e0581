import type { Engine } from "../../engine/engine.js";
import { Finder } from "../../engine/finder.js";
import { sleep } from "../../engine/ports.js";
import { pairKey } from "../../ledger/tables.js";
import type { CleanUp } from "../../platform/clean-up.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import type { Context } from "../../platform/operations/operation.js";
import { ReadPacer } from "../../platform/read-pacer.js";
import { findAll } from "../items/item-reads.js";
import { findEntries, findEntriesByToken } from "./entry-queries.js";
import type { FindItems } from "./queue-reads.js";
import { findQueues, readOverviews } from "./queue-reads.js";
import { type QueueReads, Queues } from "./queues.js";
import { serveQueues } from "./serve-queues.js";

const MAX_WAITING_POLLS = 50_000;
/** A crowd that is joining asks for grants all the time. */
const BETWEEN_PASSES_MS = 50;

export function startQueues(
  engine: Engine,
  pool: ConnectionPool,
  cleanUp: CleanUp,
): Pick<Context, "queues" | "queueReads"> {
  const queueReads = sharedReads(engine, pool);
  return { queueReads, queues: new Queues(engine, queueReads, serverOfQueues(engine, cleanUp)) };
}

function sharedReads(engine: Engine, reads: ConnectionPool): QueueReads {
  const findItems: FindItems = (skus) => findAll(reads, skus);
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
