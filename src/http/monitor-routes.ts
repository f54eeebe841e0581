import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import type { Gateway } from "../gateway/gateway.js";
import { currentWaits } from "./monitor-schemas.js";
import { nothing, problems } from "./schemas.js";

/** What is happening now. */
export const monitorRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  app.get("/v1/lock-waits", {
    config: { access: "admin" },
    schema: {
      operationId: "lockWaits",
      summary: "Who waits for which lock in this database, and the transactions open over 1 s. Needs the admin key.",
      querystring: nothing,
      response: { 200: currentWaits, ...problems() },
    },
    handler: () => gateway.lockWaits(),
  });
};
