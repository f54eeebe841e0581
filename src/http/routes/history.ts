import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import type { Gateway } from "../../gateway/gateway.js";
import { eventPage, listEventsQueryString, listReservationsQueryString, problems, reservationPage } from "./schemas.js";

/** What happened, across all users. */
export const historyRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  const config = { access: "admin" } as const;

  app.get("/v1/reservations", {
    config,
    schema: {
      operationId: "listReservations",
      summary: "List the reservations that match every filter. Needs a support or admin key.",
      querystring: listReservationsQueryString,
      response: { 200: reservationPage, ...problems() },
    },
    handler: ({ query }) => gateway.reservations.list(query),
  });

  app.get("/v1/events", {
    config,
    schema: {
      operationId: "listEvents",
      summary: "Read the feed of changes, from just past a cursor. Needs a support or admin key.",
      querystring: listEventsQueryString,
      response: { 200: eventPage, ...problems("cursor_expired") },
    },
    handler: ({ query }) => gateway.events.list(query),
  });
};
