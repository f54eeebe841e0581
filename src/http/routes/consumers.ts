import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { CONSUMER_KINDS, type ConsumerStatus, consumerId, resendInput } from "../../features/feed/consumers.js";
import type { Gateway } from "../../gateway/gateway.js";
import { event, eventPagingString, nothing, problems, utcTime } from "./schemas.js";

const nameParams = consumerId.pick({ name: true });

const consumer = z.object({
  kind: z.enum(CONSUMER_KINDS),
  name: z.string(),
  cursor: z.string(),
  behind: z.int(),
  lagMs: z.int(),
  stalledMs: z.int(),
  failures: z.int(),
  lastFailure: z.object({ at: utcTime, message: z.string() }).nullable(),
  setAside: z.int(),
}) satisfies z.ZodType<ConsumerStatus>;

const setAsidePage = z.object({
  setAside: z.array(z.object({ event, at: utcTime, reason: z.string(), resending: z.boolean() })),
  next: z.string().nullable(),
});

/** Who reads the feed. A webhook's URL and secret are configuration, and no route shows or sets them. */
export const consumerRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  const config = { access: "admin" } as const;

  app.get("/v1/consumers", {
    config,
    schema: {
      operationId: "listConsumers",
      summary: "List every consumer and webhook, with how far behind it is. Needs a support or admin key.",
      querystring: nothing,
      response: { 200: z.object({ consumers: z.array(consumer) }), ...problems() },
    },
    handler: async () => ({ consumers: await gateway.consumers.list() }),
  });

  for (const kind of CONSUMER_KINDS) {
    app.delete(`/v1/${kind}s/:name`, {
      config,
      schema: {
        operationId: kind === "webhook" ? "removeWebhook" : "removeConsumer",
        summary: `Forget a ${kind} that is no longer used. Needs the admin key.`,
        params: nameParams,
        querystring: nothing,
        response: { 200: z.object({ removed: z.boolean() }), ...problems("outcome_unknown") },
      },
      handler: ({ params }) => gateway.consumers.remove(params.name, kind),
    });
  }

  app.get("/v1/webhooks/:name/set-aside", {
    config,
    schema: {
      operationId: "listSetAside",
      summary: "List the events that a webhook has given up on. Needs a support or admin key.",
      params: nameParams,
      querystring: eventPagingString,
      response: { 200: setAsidePage, ...problems() },
    },
    handler: ({ params, query }) => gateway.webhooks.listSetAside(params.name, query),
  });

  app.post("/v1/webhooks/:name/resend", {
    config,
    schema: {
      operationId: "resend",
      summary: "Send some or all of those events again. Needs the admin key.",
      params: nameParams,
      querystring: nothing,
      body: resendInput,
      response: { 200: z.object({ resending: z.int() }), ...problems("outcome_unknown") },
    },
    handler: ({ params, body }) => gateway.webhooks.resend(params.name, body),
  });
};
