import type { FastifyPluginAsync } from "fastify";
import type { Gateway } from "../../gateway/gateway.js";
import { onlyOk } from "../../platform/operations/schemas.js";
import { sendProblem } from "../problem.js";
import { onlyProblems } from "./schemas.js";

/** The routes that need no key. */
export const openRoutes: FastifyPluginAsync<{ gateway: Gateway }> = async (app, { gateway }) => {
  const config = { access: "anyone" } as const;
  const schema = { security: [], response: { 200: onlyOk } };

  app.get("/healthz", {
    config,
    schema: { ...schema, operationId: "health", summary: "200 while the process runs." },
    handler: async () => ({ ok: true }),
  });

  app.get("/readyz", {
    config,
    schema: {
      ...schema,
      operationId: "readiness",
      summary: "200 while MySQL commits writes, else 503.",
      response: { 200: onlyOk, ...onlyProblems("unavailable") },
    },
    handler: async (_request, reply) =>
      (await gateway.isReady())
        ? { ok: true }
        : sendProblem(reply, { code: "unavailable", message: "MySQL is not answering." }),
  });

  app.get("/openapi.json", { config, schema: { hide: true }, handler: async () => app.swagger() });
};
