import { z } from "zod";
import type { EventPage, TypedEvent } from "../../ledger/events.js";
import { name } from "../../ledger/values.js";
import { operation, optional, required } from "../../platform/operations/operation.js";
import { listConsumers } from "./consumer-status.js";
import type { ConsumerId, ConsumerStatus, ResendInput, SetAsidePage } from "./consumers.js";
import { CONSUMER_KINDS, consumerId, resendInput, setAsideQuery } from "./consumers.js";
import type { FeedIndex } from "./feed-index.js";
import type { EventPaging, ListEventsQuery } from "./inputs.js";
import { listEventsQuery } from "./inputs.js";
import { pageOfSetAside, removeConsumer, resend } from "./manage-consumers.js";
import { pageOfEvents } from "./read-events.js";
import { consumer, event, setAsidePage } from "./results.js";
import { pageOfFilteredEvents } from "./search-events.js";

declare module "../../platform/operations/operation.js" {
  interface Context {
    feedIndex: FeedIndex;
  }
}

const NAME = required("name", name);

// A webhook's URL and secret are configuration, and no operation shows or sets them.
export const FEED_OPERATIONS = {
  events: {
    /** Every committed change, once and in order, for a reader that passes each page's `next` as `after`. */
    list: operation({
      role: "support",
      writes: false,
      args: [optional("query", listEventsQuery)],
      run: ({ pools, paces, feedIndex }, query: ListEventsQuery = {}): Promise<EventPage<TypedEvent>> =>
        query.from || query.to || query.types || query.sku
          ? pageOfFilteredEvents(feedIndex, query)
          : paces.feed.run(() => pageOfEvents(pools.reads, query)),
      refusals: ["cursor_expired"],
      route: {
        at: "GET /v1/events",
        operationId: "listEvents",
        summary: "Read the feed of changes, from just past a cursor.",
        result: z.object({ events: z.array(event), next: z.string() }),
      },
    }),
  },

  consumers: {
    /** Every consumer and webhook of the database, with how far behind it is and its last failure. */
    list: operation({
      role: "support",
      writes: false,
      args: [],
      run: ({ pools }): Promise<ConsumerStatus[]> => listConsumers(pools.reads),
      route: {
        at: "GET /v1/consumers",
        operationId: "listConsumers",
        summary: "List every consumer and webhook, with how far behind it is.",
        result: z.object({ consumers: z.array(consumer) }),
        body: (consumers) => ({ consumers }),
      },
    }),

    /** Forgets a cursor, and what a webhook has set aside. A process that still runs the name stops doing so. */
    remove: operation({
      role: "admin",
      writes: true,
      throwsBusy: true,
      args: [NAME, optional("kind", consumerId.shape.kind)],
      run: ({ pools }, name: string, kind: ConsumerId["kind"] = "consumer"): Promise<{ removed: boolean }> =>
        removeConsumer(pools.longWork, { name, kind }),
      route: CONSUMER_KINDS.map((kind) => ({
        at: `DELETE /v1/${kind}s/:name` as const,
        operationId: kind === "webhook" ? "removeWebhook" : "removeConsumer",
        summary: `Forget a ${kind} that is no longer used.`,
        result: z.object({ removed: z.boolean() }),
        answer: (call, { name }) => call("consumers.remove", name, kind),
      })),
    }),
  },

  webhooks: {
    /** The events that a webhook has given up on, oldest first. */
    listSetAside: operation({
      role: "support",
      writes: false,
      args: [NAME, optional("query", setAsideQuery)],
      run: ({ pools }, name: string, query: EventPaging = {}): Promise<SetAsidePage> =>
        pageOfSetAside(pools.reads, name, query),
      route: {
        at: "GET /v1/webhooks/:name/set-aside",
        operationId: "listSetAside",
        summary: "List the events that a webhook has given up on.",
        result: setAsidePage,
      },
    }),

    /** Has these, or all of them, sent again by whichever process runs the webhook. */
    resend: operation({
      role: "admin",
      writes: true,
      throwsBusy: true,
      args: [NAME, optional("input", resendInput)],
      run: ({ pools }, name: string, input: ResendInput = {}): Promise<{ resending: number }> =>
        resend(pools.longWork, name, input),
      route: {
        at: "POST /v1/webhooks/:name/resend",
        operationId: "resend",
        summary: "Send some or all of those events again.",
        result: z.object({ resending: z.int() }),
      },
    }),
  },
};
