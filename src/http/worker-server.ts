import fastify, { type FastifyInstance } from "fastify";
import { Registry } from "prom-client";
import { isLoopback } from "../platform/loopback.js";
import { createAccessCheck } from "./access.js";
import { createErrorHandler } from "./handle-error.js";
import { listenerOptions } from "./listener-options.js";
import { type Problem, sendProblem } from "./problem.js";
import { withRequestId } from "./request-id.js";
import { probeRoutes } from "./routes/open.js";
import type { ServerOptions } from "./server.js";

const NOT_FOUND: Problem = { code: "not_found", message: "A worker serves only /healthz, /readyz and /metrics." };
const NO_KEY: Problem = {
  code: "forbidden",
  message: "HOST is open to other machines, so give the worker a support key in STOCKGATE_KEYS to read its metrics.",
};

/** What an orchestrator and Prometheus ask of a process that only runs the jobs. */
export async function createWorkerServer(
  options: Omit<ServerOptions, "version"> & { host: string },
): Promise<FastifyInstance> {
  const { gateway, logger, tls, host, apiKey, adminKey, keys } = options;
  const handleError = createErrorHandler();
  const app = fastify({ ...listenerOptions(logger, tls), forceCloseConnections: true, frameworkErrors: handleError });
  app.decorateRequest("caller", undefined);
  app.setSerializerCompiler(() => (body) => JSON.stringify(body));
  app.setErrorHandler(handleError);
  app.addHook("onRequest", ({ is404 }, reply, done) => {
    withRequestId(reply).header("cache-control", "no-store");
    if (is404) sendProblem(reply, NOT_FOUND);
    else done();
  });
  await app.register(probeRoutes, { gateway });

  // With no key the access check trusts whoever can connect.
  const checkAccess =
    apiKey || adminKey || keys?.length || isLoopback(host) ? createAccessCheck(options) : () => NO_KEY;
  app.get("/metrics", { config: { access: "support" } }, async (request, reply) => {
    const problem = checkAccess(request);
    if (problem) return sendProblem(reply, problem);
    return reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(await gateway.metrics());
  });
  return app;
}
