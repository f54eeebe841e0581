import type { Engine } from "../../engine/engine.js";
import { readView } from "../../engine/round.js";
import type { Routed } from "../../ledger/command.js";
import { decide } from "../../ledger/decide.js";
import { toStockgateError } from "../../ledger/failure.js";
import { allShardsOf, sumOf } from "../../ledger/item.js";
import { madeUpRandom } from "../../ledger/random.js";
import type { Read } from "../../ledger/tables.js";
import type { Grant } from "./commands/grant.js";
import { awaitsDraw, hasEnded } from "./settings.js";
import { QUEUES } from "./tables.js";
import type { StoredQueue } from "./types.js";

/** From the end of one pass to the start of the next. */
export const QUEUES_PAUSE_MS = 200;
const QUEUES_AT_ONCE = 100;
const WAIT_MS = 1000;

/**
 * Grants all that is due in the named queues. A function is asked again after each change, so that a busy queue keeps
 * no other waiting. What it has to skip, the next pass finds again.
 */
export async function serveQueues(
  engine: Engine,
  signal: AbortSignal,
  which: readonly string[] | (() => Promise<string[]>),
): Promise<void> {
  const failures: unknown[] = [];
  for (let hasChanged = true; hasChanged && !signal.aborted; ) {
    const keys = (typeof which === "function" ? await which() : which).map((name) => ({ name }));
    if (keys.length === 0) break;
    const { found, now } = await engine.ports.store.read([], [{ index: QUEUES, keys }]);
    const queues = ((found[0]?.rows ?? []) as StoredQueue[]).filter((queue) => mayHaveWork(queue, now));
    hasChanged = false;
    while (queues.length > 0 && !signal.aborted) {
      const changes = await serveSome(engine, queues.splice(0, QUEUES_AT_ONCE), failures);
      hasChanged ||= changes;
    }
  }
  if (failures.length > 0) throw failures[0];
}

/** A queue that fails must not keep the others from being served. Returns whether any has changed. */
async function serveSome(engine: Engine, queues: readonly StoredQueue[], failures: unknown[]): Promise<boolean> {
  try {
    const results = await Promise.all(
      (await findDue(engine, queues)).map((command) => engine.submit(command, WAIT_MS)),
    );
    return results.some((result) => result.ok && result.changed);
  } catch (error) {
    if (toStockgateError(error).code !== "internal") throw error;
    if (queues.length === 1) failures.push(error);
    for (const queue of queues.length > 1 ? queues : []) await serveSome(engine, [queue], failures);
    return false;
  }
}

function mayHaveWork(queue: StoredQueue, now: string): boolean {
  if (awaitsDraw(queue)) return (queue.drawAt as string) <= now;
  const { waiting, granted } = queue.tally.counts;
  return !queue.isFinished && (hasEnded(queue, now) || waiting > 0 || (queue.grants === "turn" && granted > 0));
}

/** Decides without locks first, so that a queue that only waits does not hold up its items' other calls. */
async function findDue(engine: Engine, queues: readonly StoredQueue[]): Promise<Grant[]> {
  const {
    ports: { store },
    catalog,
    rulebook,
  } = engine;
  const { items, now } = await store.read([...new Set(queues.flatMap((queue) => queue.items.map(({ id }) => id)))], []);
  const settings = catalog.learn(items);
  const inStock = new Set(
    items.filter(({ shards }) => sumOf(shards, "available") > 0).map((item) => item.settings.sku),
  );
  const isOnlyWaiting = (queue: StoredQueue): boolean =>
    queue.grants === "hold" &&
    !awaitsDraw(queue) &&
    !hasEnded(queue, now) &&
    !queue.items.some(({ sku }) => settings.get(sku)?.ended) &&
    !queue.skus.some((sku) => inStock.has(sku));
  const routed = queues
    .filter((queue) => !isOnlyWaiting(queue))
    .flatMap(({ name, skus }): (Routed & { command: Grant })[] => {
      const each = engine.route({ kind: "grant", queue: name, skus }, settings);
      return "claims" in each ? [each as Routed & { command: Grant }] : [];
    });
  if (routed.length === 0) return [];
  const shards = items.flatMap((item) => item.shards);
  const unlocked = {
    read: async (_: unknown, reads: readonly Read[]) => ({ ...(await store.read([], reads)), shards }),
  };
  const wanted = allShardsOf(items.map((item) => item.settings));
  const view = await readView(unlocked, routed, wanted, "none", { rulebook, plans: await catalog.plansFor(routed) });
  const { answers } = decide(view, routed, madeUpRandom());
  return routed.filter((each) => Object(answers.get(each)).changed).map(({ command }) => command);
}
