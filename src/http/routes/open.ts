import type { FastifyPluginAsync } from "fastify";
import type { Gateway } from "../../gateway/gateway.js";
import { onlyOk } from "../../platform/operations/schemas.js";
import { sendProblem } from "../problem.js";
import { onlyProblems } from "./schemas.js";

const config = { access: "anyone" } as const;

type Probed = { gateway: Gateway; isStopping?: (() => boolean) | undefined };

/** What a load balancer or an orchestrator asks, with no key. */
export const probeRoutes: FastifyPluginAsync<Probed> = async (app, { gateway, isStopping }) => {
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
      summary: "200 while MySQL commits writes and the process is not stopping, else 503.",
      response: { 200: onlyOk, ...onlyProblems("unavailable") },
    },
    handler: async (_request, reply) => {
      if (isStopping?.()) return sendProblem(reply, { code: "unavailable", message: "This process is stopping." });
      if (await gateway.isReady()) return { ok: true };
      return sendProblem(reply, {
        code: "unavailable",
        message: "MySQL takes no sale from this process. Its log has the cause.",
      });
    },
  });
};

/** The routes that need no key. */
export const openRoutes: FastifyPluginAsync<Probed> = async (app, probed) => {
  await probeRoutes(app, probed);
  app.get("/openapi.json", { config, schema: { hide: true }, handler: async () => app.swagger() });
};
