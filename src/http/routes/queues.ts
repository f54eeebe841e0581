import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { createQueueInput, joinInput, listQueuesQuery, updateQueueInput } from "../../features/queues/inputs.js";
import { unknownEntry, unknownQueue } from "../../features/queues/refusals.js";
import { ENTRY_STATES, type Entry, QUEUE_CHECKS, type Queue, WAIT_REASONS } from "../../features/queues/types.js";
import { line } from "../../features/sales/inputs.js";
import type { Gateway } from "../../gateway/gateway.js";
import { fields, name } from "../../ledger/values.js";
import { onlyPeeks } from "../callers.js";
import { sendProblem } from "../problem.js";
import { limit, nothing, problems, utcTime } from "./schemas.js";
import { REPLAY_NOTE, sendResult } from "./send-result.js";

const queueParams = fields({ name });
const entryParams = fields({ name, userId: name });
const reason = z.enum(WAIT_REASONS).nullable();

const queue = z.object({
  name: z.string(),
  skus: z.array(z.string()),
  grants: z.enum(["turn", "hold"]),
  drawAt: utcTime.nullable(),
  endsAt: utcTime.nullable(),
  grantMs: z.int(),
  maxActive: z.int(),
  strict: z.boolean(),
  absentAfterMs: z.int(),
  returnUrl: z.string().nullable(),
  createdAt: utcTime,
  counts: z.record(z.enum([...ENTRY_STATES, "absent"]), z.int()),
  draw: z.object({ hash: z.string(), seed: z.string().nullable() }).nullable(),
  perSecond: z.number(),
  reason,
  ended: z.boolean(),
}) satisfies z.ZodType<Queue>;

const entry = z.object({
  queue: z.string(),
  userId: z.string(),
  state: z.enum(ENTRY_STATES),
  lines: z.array(line).nullable(),
  position: z.int().nullable(),
  ahead: z.int().nullable(),
  estimatedWaitMs: z.int().nullable(),
  pollAfterMs: z.int(),
  reason,
  grantedUntil: utcTime.nullable(),
  reservationId: z.string().nullable(),
  token: z.string(),
}) satisfies z.ZodType<Entry>;

const audit = z.object({
  ok: z.boolean(),
  problems: z.array(z.object({ check: z.enum(QUEUE_CHECKS), message: z.string() })),
});

z.globalRegistry.add(queue, { id: "Queue" }).add(entry, { id: "Entry" });

export const queueRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway: { queues } }) => {
  app.post("/v1/queues", {
    config: { access: "admin" },
    schema: {
      operationId: "createQueue",
      summary: "Put items under a waiting room or a waiting list. Needs the admin key.",
      querystring: nothing,
      body: createQueueInput,
      response: { 201: queue, ...problems("unknown_item", "queue_exists", "item_in_queue", "outcome_unknown") },
    },
    handler: async ({ body }, reply) => sendResult(reply, 201, await queues.create(body)),
  });

  app.get("/v1/queues", {
    config: { access: "shop" },
    schema: {
      operationId: "listQueues",
      summary: "List queues in order of name.",
      querystring: listQueuesQuery.extend({ limit }),
      response: { 200: z.object({ queues: z.array(queue), next: z.string().nullable() }), ...problems() },
    },
    handler: ({ query }) => queues.list(query),
  });

  app.get("/v1/queues/:name", {
    config: { access: "shop" },
    schema: {
      operationId: "getQueue",
      summary: "Read a queue, its counts and its draw.",
      params: queueParams,
      querystring: nothing,
      response: { 200: queue, ...problems("unknown_queue") },
    },
    handler: async ({ params }, reply) =>
      (await queues.get(params.name)) ?? sendProblem(reply, unknownQueue(params.name)),
  });

  app.patch("/v1/queues/:name", {
    config: { access: "admin" },
    schema: {
      operationId: "updateQueue",
      summary: "Change a queue's settings; null restores a default. Needs the admin key.",
      description: REPLAY_NOTE,
      params: queueParams,
      querystring: nothing,
      body: updateQueueInput,
      response: { 200: queue, ...problems("unknown_queue", "queue_ended", "outcome_unknown") },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 200, await queues.update(params.name, body)),
  });

  app.get("/v1/queues/:name/audit", {
    config: { access: "admin" },
    schema: {
      operationId: "auditQueue",
      summary: "Check a queue's counts against its entries. Needs a support or admin key.",
      params: queueParams,
      querystring: nothing,
      response: { 200: audit, ...problems("unknown_queue", "timeout") },
    },
    async handler({ params }, reply) {
      const result = await queues.audit(params.name);
      return "code" in result ? sendProblem(reply, unknownQueue(params.name)) : result;
    },
  });

  app.post("/v1/queues/:name/entries", {
    config: { access: "shop" },
    schema: {
      operationId: "joinQueue",
      summary: "Give a user a place in the queue.",
      description: REPLAY_NOTE,
      params: queueParams,
      querystring: nothing,
      body: joinInput,
      response: {
        201: entry,
        ...problems(
          "unknown_queue",
          "queue_ended",
          "limit_reached",
          "unknown_unit",
          "invalid_state",
          "outcome_unknown",
        ),
      },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 201, await queues.join(params.name, body)),
  });

  app.get("/v1/queues/:name/entries/:userId", {
    config: { access: "shop" },
    schema: {
      operationId: "getEntry",
      summary: "Poll a user's entry, which also says that they are still there.",
      params: entryParams,
      querystring: nothing,
      response: { 200: entry, ...problems("unknown_entry") },
    },
    async handler(request, reply) {
      const { name, userId } = request.params;
      return (await queues.entry(name, userId, { peek: onlyPeeks(request) })) ?? sendProblem(reply, unknownEntry(name));
    },
  });

  app.delete("/v1/queues/:name/entries/:userId", {
    config: { access: "shop" },
    schema: {
      operationId: "leaveQueue",
      summary: "Give up a user's place, turn or hold.",
      description: REPLAY_NOTE,
      params: entryParams,
      querystring: nothing,
      response: { 200: entry, ...problems("unknown_queue", "unknown_entry", "outcome_unknown") },
    },
    handler: async ({ params }, reply) => sendResult(reply, 200, await queues.leave(params.name, params.userId)),
  });
};
