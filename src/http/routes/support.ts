import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { unknownReservation } from "../../features/sales/refusals.js";
import { PAY_BACK_CAUSES } from "../../features/sales/types.js";
import { MATCHED_FIELDS, payBackQuery, settleInput } from "../../features/support/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import { fields, key } from "../../ledger/values.js";
import { sendProblem } from "../problem.js";
import { event, idParams, limit, nothing, problems, reservation, utcTime } from "./schemas.js";
import { REPLAY_NOTE, sendResult } from "./send-result.js";

const payBack = z.object({
  paymentId: z.string().nullable(),
  cause: z.enum(PAY_BACK_CAUSES),
  lines: z.array(z.object({ sku: z.string(), quantity: z.int(), cancelled: z.string().optional() })),
  since: utcTime,
});
const match = z.object({
  matchedBy: z.array(z.enum(MATCHED_FIELDS)),
  reservation,
  history: z.array(event),
  toPayBack: z.array(payBack),
});

export const supportRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (
  app,
  { gateway: { reservations } },
) => {
  const config = { access: "admin" } as const;

  app.get("/v1/reservations/:id/history", {
    config,
    schema: {
      operationId: "reservationHistory",
      summary: "Read a reservation's events, oldest first. Needs a support or admin key.",
      params: idParams,
      querystring: nothing,
      response: { 200: z.object({ events: z.array(event) }), ...problems("unknown_reservation") },
    },
    async handler({ params }, reply) {
      const events = await reservations.history(params.id);
      return events ? { events } : sendProblem(reply, unknownReservation());
    },
  });

  app.get("/v1/support/search", {
    config,
    schema: {
      operationId: "findReservations",
      summary: "Find reservations and their histories by any id or key. Needs a support or admin key.",
      querystring: fields({ q: key }),
      response: { 200: z.object({ matches: z.array(match), more: z.boolean() }), ...problems() },
    },
    handler: ({ query }) => reservations.find(query.q),
  });

  app.get("/v1/payments/to-pay-back", {
    config,
    schema: {
      operationId: "listToPayBack",
      summary: "List the payments that have no sale behind them. Needs a support or admin key.",
      querystring: payBackQuery.extend({ limit }),
      response: {
        200: z.object({ payments: z.array(payBack.extend({ reservation })), next: z.string().nullable() }),
        ...problems(),
      },
    },
    handler: ({ query }) => reservations.toPayBack(query),
  });

  app.post("/v1/reservations/:id/settle", {
    config,
    schema: {
      operationId: "settle",
      summary: "Note that a payment has been paid back. Needs the admin key.",
      description: REPLAY_NOTE,
      params: idParams,
      querystring: nothing,
      body: settleInput,
      response: { 200: reservation, ...problems("unknown_reservation", "invalid_state", "outcome_unknown") },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 200, await reservations.settle(params.id, body)),
  });
};
