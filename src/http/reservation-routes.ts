import type { FastifyReply } from "fastify";
import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { confirmInput, reserveBody } from "../domain/inputs.js";
import { unknownReservation } from "../domain/refusals.js";
import type { ReservationResult } from "../domain/types.js";
import type { Gateway } from "../gateway/gateway.js";
import { sendProblem } from "./problem.js";
import { idempotencyHeaders, idParams, nothing, problems, reservation } from "./schemas.js";

function sendResult(reply: FastifyReply, status: number, result: ReservationResult): FastifyReply {
  if (!result.ok) return sendProblem(reply, result);
  if (result.replayed) reply.header("idempotent-replayed", "true");
  return reply.code(status).send(result.reservation);
}

const REPLAY_NOTE = "A repeat has the same status, the reservation as it is now, and Idempotent-Replayed: true.";

export const reservationRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  app.post("/v1/reservations", {
    config: { access: "shop" },
    schema: {
      operationId: "reserve",
      summary: "Hold all the lines, or none.",
      description: REPLAY_NOTE,
      headers: idempotencyHeaders,
      querystring: nothing,
      body: reserveBody,
      response: {
        201: reservation,
        ...problems(
          "unknown_item",
          "sold_out",
          "limit_reached",
          "not_open",
          "closed",
          "paused",
          "invalid_state",
          "already_paid",
          "key_reused",
          "outcome_unknown",
        ),
      },
    },
    handler: async ({ body, headers }, reply) =>
      sendResult(reply, 201, await gateway.reserve({ ...body, idempotencyKey: headers["idempotency-key"] })),
  });

  app.get("/v1/reservations/:id", {
    config: { access: "shop" },
    schema: {
      operationId: "getReservation",
      summary: "Read a reservation.",
      params: idParams,
      querystring: nothing,
      response: { 200: reservation, ...problems("unknown_reservation") },
    },
    handler: async ({ params }, reply) =>
      (await gateway.reservations.get(params.id)) ?? sendProblem(reply, unknownReservation()),
  });

  app.post("/v1/reservations/:id/confirm", {
    config: { access: "shop" },
    schema: {
      operationId: "confirm",
      summary: "Turn a hold into a sale.",
      description: REPLAY_NOTE,
      params: idParams,
      querystring: nothing,
      body: confirmInput,
      response: {
        200: reservation,
        ...problems("unknown_reservation", "invalid_state", "already_paid", "refund_due", "outcome_unknown"),
      },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 200, await gateway.confirm(params.id, body)),
  });

  app.post("/v1/reservations/:id/release", {
    config: { access: "shop" },
    schema: {
      operationId: "release",
      summary: "Put a hold's units back on sale.",
      description: REPLAY_NOTE,
      params: idParams,
      querystring: nothing,
      body: nothing,
      response: { 200: reservation, ...problems("unknown_reservation", "invalid_state", "outcome_unknown") },
    },
    handler: async ({ params }, reply) => sendResult(reply, 200, await gateway.release(params.id)),
  });
};
