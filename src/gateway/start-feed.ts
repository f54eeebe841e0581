import { Consumer, type ConsumerCallback } from "../features/feed/consumer.js";
import type { ConsumeOptions } from "../features/feed/consumers.js";
import { consumeOptions } from "../features/feed/consumers.js";
import { type Follower, follow, register, type Surroundings, titleOf } from "../features/feed/follow.js";
import { PAGE_SIZE, Shift } from "../features/feed/webhooks/shift.js";
import { markRunning, registerTarget, TEND_EVERY_MS, tendTarget } from "../features/feed/webhooks/targets.js";
import { StockgateError } from "../ledger/errors.js";
import { parse } from "../ledger/parse.js";
import { aFunction, name as nameRule } from "../ledger/values.js";
import type { CleanUp } from "../platform/clean-up.js";
import type { Logger } from "../platform/logger.js";
import { ConnectionPool, PRIMARY_ONLY } from "../platform/mysql/connection-pool.js";
import { CallbackPool } from "../platform/mysql/user/callback-pool.js";
import { type AnySchema, UserDrizzle } from "../platform/mysql/user/user-drizzle.js";
import { startSweep } from "../platform/repeat.js";
import type { InFlight } from "./in-flight.js";
import type { Pools } from "./open-pools.js";
import type { GatewayOptions } from "./options.js";

export type RunningConsumer = {
  /** Resolves once the batch under way has ended. The cursor stays. */
  stop(): Promise<void>;
};

export interface Consume<Schema extends AnySchema> {
  /**
   * Gives every event to the callback, in order and in batches, and commits its writes through `tx` with the name's
   * cursor. One process at a time runs a name. A batch that throws is tried again, and is never skipped.
   */
  consume(name: string, callback: ConsumerCallback<Schema>, options?: ConsumeOptions | null): RunningConsumer;
}

const FEED_CONNECTIONS = 2;
const callbackRule = aFunction<ConsumerCallback>();

type Parts = { pools: Pools; installationId: string; logger: Logger; calls: InFlight; cleanUp: CleanUp };

/** Wires consumers and webhooks, on connections of their own that open at first use. */
export async function startFeed<Schema extends AnySchema>(
  { webhooks, locks }: GatewayOptions,
  { pools, installationId, logger, calls, cleanUp }: Parts,
): Promise<Consume<Schema>> {
  // It shares no news of the server, so that a slow batch never makes sales drop their connections.
  const pool = new ConnectionPool(pools.general.server.options, FEED_CONNECTIONS, PRIMARY_ONLY);
  const running = new Set<RunningConsumer>();
  let isClosed = false;
  cleanUp.add(async () => {
    isClosed = true;
    await Promise.all(Array.from(running, ({ stop }) => stop()));
    await pool.close();
  });

  function start(run: (surroundings: Surroundings) => Promise<void>): RunningConsumer {
    const stopping = new AbortController();
    const ended = run({ pool, logger, signal: stopping.signal }).finally(() => running.delete(handle));
    const handle: RunningConsumer = {
      stop() {
        stopping.abort();
        return ended;
      },
    };
    running.add(handle);
    return handle;
  }

  for (const settings of webhooks ?? []) {
    const id = { kind: "webhook", name: settings.name } as const;
    // Loading undici replaces the agent behind the program's own `fetch`, so only a webhook does it.
    const { Endpoint } = await import("../features/feed/webhooks/endpoint.js");
    const endpoint = new Endpoint(settings, installationId);
    const row = await calls.read(() => registerTarget(pools.reads, settings));
    start(async (parts) => {
      const tending = { name: titleOf(id), pauseMs: TEND_EVERY_MS, logger };
      const stopTending = startSweep(() => tendTarget(pool, settings, row, logger), tending);
      const work: Follower["work"] = async () =>
        (await new Shift(row, settings, endpoint, parts).run()) ? "some" : "none";
      await follow({ id, row, batchSize: PAGE_SIZE, work }, parts);
      endpoint.disconnect();
      await stopTending();
      // If MySQL is away, the mark runs out by itself.
      await pool.one(markRunning(row, 0)).catch(() => {});
    });
  }

  return {
    consume(name, givenCallback, givenOptions) {
      const id = { kind: "consumer", name: parse(nameRule, name, "name") } as const;
      const callback = parse(callbackRule, givenCallback, "callback");
      const options = parse(consumeOptions, givenOptions ?? {}, "options");
      if (isClosed) throw new StockgateError("unavailable", "The gateway is closed.");
      const drizzle = new UserDrizzle(locks?.schema ?? undefined, locks?.casing ?? undefined);
      const callbacks = new CallbackPool(1, pool);
      // On a connection that is open already, "now" is read before a sale that follows this call can commit.
      const prepare = (): Promise<void> => register(pools.reads, id, options.from ?? "start");
      return start((parts) => {
        const consumer = new Consumer(id, callback, options, { ...parts, callbacks, drizzle });
        return follow(consumer, parts, prepare).finally(() => callbacks.close());
      });
    },
  };
}
