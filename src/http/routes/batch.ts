import { PassThrough } from "node:stream";
import type { FastifyRequest } from "fastify";
import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import type { Gateway } from "../../gateway/gateway.js";
import { BATCH_OPERATIONS } from "../../gateway/operations.js";
import { StockgateError } from "../../ledger/errors.js";
import { parse } from "../../ledger/parse.js";
import { fields, list } from "../../ledger/values.js";
import type { BatchAnswer } from "../../platform/operations/wire.js";
import { MAX_BATCH_CALLS } from "../../platform/operations/wire.js";
import { callerOf, Forbidden, jsonFor } from "../callers.js";
import { logFailure } from "../handle-error.js";
import { PLAN_BODY_BYTES } from "../large-bodies.js";
import { nothing, problems } from "./schemas.js";

const LINES_TYPE = "application/x-ndjson";
/** Each may be many megabytes. */
const MAX_PLANS = 2;
const CALL_NAMES = [...BATCH_OPERATIONS.keys()];

const oneCall = fields({
  call: z.enum(CALL_NAMES, "must name one of the calls that /openapi.json lists for a batch"),
  args: z.array(z.unknown(), "must be a list"),
  trace: z.record(z.string(), z.string("must be text"), "must be an object of headers, such as traceparent").nullish(),
});

/** Each call is checked by itself, so that a bad one fails alone. */
const anyCall = z.unknown().meta({
  type: "object",
  required: ["call", "args"],
  properties: {
    call: { enum: CALL_NAMES },
    args: { type: "array" },
    trace: { type: "object", additionalProperties: { type: "string" } },
  },
});

const answerLine = z.object({
  index: z.int(),
  result: z.unknown().optional(),
  error: z.object({ code: z.string(), message: z.string(), field: z.string().optional() }).optional(),
});

export const batchRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  const callAs = callerOf(gateway);

  async function answer(
    request: FastifyRequest,
    given: unknown,
    index: number,
    plans: { left: number },
  ): Promise<BatchAnswer> {
    try {
      const { call, args, trace } = parse(oneCall, given, "call");
      if (BATCH_OPERATIONS.get(call)?.readsPlan && plans.left-- <= 0)
        throw new StockgateError("busy", "A batch reads only two plans. Ask again.");
      return { index, result: await callAs(request, call, args, trace) };
    } catch (error) {
      if (error instanceof Forbidden) return { index, error: { code: error.code, message: error.message } };
      if (!(error instanceof StockgateError) || error.code === "internal")
        return { index, error: logFailure(request, error) };
      return { index, error: { code: error.code, message: error.message, field: error.field } };
    }
  }

  app.post("/v1/batch", {
    config: { access: "shop", writes: false },
    bodyLimit: PLAN_BODY_BYTES,
    schema: {
      operationId: "batch",
      summary: "Make several of the library's calls at once. Each is authorised and answered alone, in any order.",
      querystring: nothing,
      body: fields({ calls: list(anyCall, 1, MAX_BATCH_CALLS) }),
      response: {
        200: {
          description: "A line of JSON for each call, as soon as it has its answer.",
          content: { [LINES_TYPE]: { schema: answerLine } },
        },
        ...problems(),
      },
    },
    async handler(request, reply) {
      const stream = new PassThrough();
      let [lines, open] = ["", request.body.calls.length];
      const plans = { left: MAX_PLANS };
      const flush = (): void => {
        stream[open === 0 ? "end" : "write"](lines);
        lines = "";
      };
      // Taken out of the request, so that a call that waits does not keep the others' input in memory.
      for (const [index, given] of request.body.calls.splice(0).entries()) {
        void answer(request, given, index, plans).then((line) => {
          // A round's answers leave together.
          if (lines === "") setImmediate(flush);
          lines += `${jsonFor(request, line)}\n`;
          open -= 1;
        });
      }
      // Otherwise nginx would hold every line back until the slowest call has its answer.
      reply.header("x-accel-buffering", "no");
      return reply.type(LINES_TYPE).send(stream as never);
    },
  });
};
