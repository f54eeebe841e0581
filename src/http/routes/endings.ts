import type { FastifyReply } from "fastify";
import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { CONSUMER_KINDS } from "../../features/feed/consumers.js";
import { endingInput, pruneInput, reopenInput } from "../../features/retention/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import { fields, name } from "../../ledger/values.js";
import { type Problem, sendProblem } from "../problem.js";
import { item, nothing, problems, skuParams } from "./schemas.js";
import { REPLAY_NOTE, sendResult } from "./send-result.js";

const [ok, count] = [z.literal(true), z.int()];

function send(reply: FastifyReply, result: { ok: true } | (Problem & { ok: false })): FastifyReply {
  return result.ok ? reply.send(result) : sendProblem(reply, result);
}

/** Each answers when it is done, which may take minutes, and goes on if its caller leaves. */
export const endingRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  const config = { access: "admin" } as const;
  const onItem = { params: skuParams, querystring: nothing, body: endingInput };

  app.post("/v1/items/:sku/cancel", {
    config,
    schema: {
      ...onItem,
      operationId: "cancelItem",
      summary: "Close an item, release its holds and refund its sales. Needs the admin key.",
      response: {
        200: z.object({ ok, item, released: count, refunded: count }),
        ...problems("unknown_item", "outcome_unknown"),
      },
    },
    handler: async ({ params, body }, reply) => send(reply, await gateway.items.cancel(params.sku, body)),
  });

  app.post("/v1/items/:sku/reopen", {
    config,
    schema: {
      ...onItem,
      body: reopenInput,
      operationId: "reopenItem",
      summary: "Take a cancellation back, so that the item sells by its settings again. Needs the admin key.",
      description: REPLAY_NOTE,
      response: { 200: item, ...problems("unknown_item", "outcome_unknown") },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 200, await gateway.items.reopen(params.sku, body)),
  });

  app.post("/v1/items/:sku/archive", {
    config,
    schema: {
      ...onItem,
      operationId: "archiveItem",
      summary: "Take a finished item out of use, and free its sku. Needs the admin key.",
      response: {
        200: z.object({ ok, reservations: count, replayed: z.boolean() }),
        ...problems("unknown_item", "invalid_state", "outcome_unknown"),
      },
    },
    handler: async ({ params, body }, reply) => send(reply, await gateway.items.archive(params.sku, body)),
  });

  app.delete("/v1/users/:userId", {
    config,
    schema: {
      operationId: "eraseUser",
      summary: "Take a user's id, keys and metadata out of every table. Needs the admin key.",
      params: fields({ userId: name }),
      querystring: nothing,
      body: endingInput,
      response: {
        200: z.object({ ok, reservations: count, entries: count, events: count }),
        ...problems("invalid_state", "outcome_unknown"),
      },
    },
    handler: async ({ params, body }, reply) => send(reply, await gateway.users.erase(params.userId, body)),
  });

  const behind = z.array(z.object({ kind: z.enum(CONSUMER_KINDS), name: z.string(), cursor: z.string() }));
  app.post("/v1/prune", {
    config,
    schema: {
      operationId: "prune",
      summary: "Delete old events, and what else has ended before a time. Needs the admin key.",
      querystring: nothing,
      body: pruneInput,
      response: {
        200: z.object({
          ok,
          events: count,
          reservations: count,
          items: count,
          queues: count,
          onceResults: count,
          behind,
        }),
        ...problems("outcome_unknown"),
      },
    },
    handler: async ({ body }, reply) => send(reply, await gateway.prune(body)),
  });
};
