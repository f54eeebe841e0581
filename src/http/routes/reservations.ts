import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { amendBody, confirmInput, extendInput, refundBody, reserveBody } from "../../features/sales/inputs.js";
import { unknownReservation } from "../../features/sales/refusals.js";
import type { Gateway } from "../../gateway/gateway.js";
import { type ProblemCode, sendProblem } from "../problem.js";
import { idempotencyHeaders, idParams, nothing, problems, reservation } from "./schemas.js";
import { REPLAY_NOTE, sendResult } from "./send-result.js";

const CANNOT_TAKE: ProblemCode[] = [
  "sold_out",
  "limit_reached",
  "not_open",
  "closed",
  "paused",
  "not_your_turn",
  "units_taken",
  "unknown_unit",
  "not_together",
];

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
        ...problems("unknown_item", ...CANNOT_TAKE, "invalid_state", "already_paid", "key_reused", "outcome_unknown"),
      },
    },
    handler: async ({ body, headers }, reply) =>
      sendResult(reply, 201, await gateway.reserve({ idempotencyKey: headers["idempotency-key"], ...body })),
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

  app.post("/v1/reservations/:id/extend", {
    config: { access: "shop" },
    schema: {
      operationId: "extend",
      summary: "Move a hold's deadline to holdMs from now, unless it is later already.",
      description: REPLAY_NOTE,
      params: idParams,
      querystring: nothing,
      body: extendInput,
      response: {
        200: reservation,
        ...problems("unknown_reservation", "invalid_state", ...CANNOT_TAKE, "outcome_unknown"),
      },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 200, await gateway.extend(params.id, body)),
  });

  app.post("/v1/reservations/:id/amendments", {
    config: { access: "shop" },
    schema: {
      operationId: "amend",
      summary: "Replace a hold's whole cart, or change nothing.",
      description: REPLAY_NOTE,
      params: idParams,
      headers: idempotencyHeaders,
      querystring: nothing,
      body: amendBody,
      response: {
        200: reservation,
        ...problems(
          "unknown_reservation",
          "unknown_item",
          "invalid_state",
          ...CANNOT_TAKE,
          "key_reused",
          "outcome_unknown",
        ),
      },
    },
    handler: async ({ params, body, headers }, reply) =>
      sendResult(reply, 200, await gateway.amend(params.id, { ...body, idempotencyKey: headers["idempotency-key"] })),
  });

  app.post("/v1/reservations/:id/refunds", {
    config: { access: "admin" },
    schema: {
      operationId: "refund",
      summary: "Take back some or all of a sale's units. Needs the admin key.",
      description: REPLAY_NOTE,
      params: idParams,
      headers: idempotencyHeaders,
      querystring: nothing,
      body: refundBody,
      response: {
        200: reservation,
        ...problems("unknown_reservation", "invalid_state", "over_refund", "key_reused", "outcome_unknown"),
      },
    },
    handler: async ({ params, body, headers }, reply) =>
      sendResult(reply, 200, await gateway.refund(params.id, { ...body, idempotencyKey: headers["idempotency-key"] })),
  });
};
