import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { Registry } from "prom-client";
import { z } from "zod";
import type { Gateway } from "../../gateway/gateway.js";
import { fields, name } from "../../ledger/values.js";
import type { ShedOrders } from "../shed-orders.js";
import { currentWaits, fleet, stats } from "./monitor-schemas.js";
import { nothing, problems } from "./schemas.js";

/** What is happening now. */
export const monitorRoutes: FastifyPluginAsyncZod<{ gateway: Gateway; shedOrders: ShedOrders }> = async (
  app,
  { gateway, shedOrders },
) => {
  app.get("/metrics", {
    config: { access: "support" },
    schema: {
      operationId: "metrics",
      summary: "This process's metrics, for Prometheus. Needs a support, staff or admin key.",
      response: {
        200: { description: "Prometheus's text format.", content: { "text/plain": { schema: z.string() } } },
        ...problems(),
      },
    },
    handler: async (_request, reply) =>
      reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(`${await gateway.metrics()}\n${await shedOrders.metrics()}`),
  });

  app.get("/v1/stats", {
    config: { access: "support" },
    schema: {
      operationId: "stats",
      summary: "This process's outcomes and health lines. Needs a support, staff or admin key.",
      querystring: nothing,
      response: { 200: stats, ...problems() },
    },
    handler: async () => ({ ...gateway.stats(), ordersShed: shedOrders.count }),
  });

  app.get("/v1/fleet", {
    config: { access: "support" },
    schema: {
      operationId: "fleet",
      summary:
        "Every gateway's outcomes and health lines, asked for through Redis. Needs a support, staff or admin key.",
      querystring: fields({ sku: name.optional() }),
      response: { 200: fleet, ...problems() },
    },
    handler: ({ query }) => gateway.fleet(query.sku),
  });

  app.get("/v1/lock-waits", {
    config: { access: "support" },
    schema: {
      operationId: "lockWaits",
      summary:
        "Who waits for which lock in this database, and the transactions open over 1 s. Needs a support, staff or admin key.",
      querystring: nothing,
      response: { 200: currentWaits, ...problems() },
    },
    handler: () => gateway.lockWaits(),
  });
};
