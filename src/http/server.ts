import type { SecureContextOptions } from "node:tls";
import fastify, { type FastifyBaseLogger, type FastifyInstance } from "fastify";
import type { Gateway } from "../gateway/gateway.js";
import { type AccessKeys, createAccessCheck } from "./access.js";
import { jsonFor } from "./callers.js";
import { drainOnClose } from "./drain.js";
import { refuseBadHeaders } from "./early-refusals.js";
import { createErrorHandler } from "./handle-error.js";
import { BODY_BYTES, limitLargeBodies } from "./large-bodies.js";
import { listenerOptions } from "./listener-options.js";
import { collectOpenApi } from "./openapi.js";
import { consoleRoutes } from "./pages/console-routes.js";
import { sendProblem } from "./problem.js";
import { readInputStrictly } from "./read-input.js";
import { withRequestId } from "./request-id.js";
import { batchRoutes } from "./routes/batch.js";
import { monitorRoutes } from "./routes/monitoring.js";
import { openRoutes } from "./routes/open.js";
import { operationRoutes } from "./routes/operations.js";
import { whoamiRoutes } from "./routes/whoami.js";
import { ShedOrders, shedOrdersInOverload } from "./shed-orders.js";

export type ServerOptions = AccessKeys & {
  gateway: Gateway;
  logger: FastifyBaseLogger;
  version: string;
  /** With a certificate and its key, the service speaks HTTPS. */
  tls?: SecureContextOptions | undefined;
  /** From then on the service is unready, and asks clients to connect anew, but still serves. */
  isStopping?: (() => boolean) | undefined;
};

export async function createServer(options: ServerOptions): Promise<FastifyInstance> {
  const { logger, version, tls, isStopping } = options;
  const handleError = createErrorHandler();
  const app = fastify({
    ...listenerOptions(logger, tls),
    bodyLimit: BODY_BYTES,
    return503OnClosing: false,
    // As long as Node lets a URL be, so that an overlong sku is refused by its rule and not as an unknown route.
    routerOptions: { maxParamLength: 16_384 },
    frameworkErrors: handleError,
  });

  refuseBadHeaders(app);
  app.decorateRequest("caller", undefined);
  const checkAccess = createAccessCheck(options);
  app.addHook("onRequest", (request, reply, done) => {
    // Replies hold secret codes, tokens and figures of the moment. A route whose reply may be kept says so itself.
    withRequestId(reply).header("cache-control", "no-store");
    const problem = checkAccess(request);
    if (problem) return void sendProblem(reply, problem);
    if (request.caller?.role === "support") {
      // Text, such as the metrics, goes out as it is.
      const serialize = (body: unknown): string => (typeof body === "string" ? body : jsonFor(request, body));
      reply.type("application/json; charset=utf-8").serializer(serialize);
    }
    done();
  });
  if (logger.level === "debug" || logger.level === "trace") {
    app.addHook("onResponse", async ({ id, log, method, routeOptions }, { statusCode, elapsedTime }) => {
      log.debug(
        { reqId: id, method, route: routeOptions.url, statusCode, elapsedMs: elapsedTime },
        "Answered a request.",
      );
    });
  }
  const shedOrders = new ShedOrders(options.gateway);
  const gateway = shedOrdersInOverload(app, options.gateway, shedOrders);
  readInputStrictly(app);
  limitLargeBodies(app, shedOrders);
  drainOnClose(app, isStopping);
  // Replies are built from typed values, so their schemas describe them and need not filter them.
  app.setSerializerCompiler(() => (body) => JSON.stringify(body));
  app.setErrorHandler(handleError);
  app.setNotFoundHandler((_request, reply) =>
    sendProblem(reply, { code: "not_found", message: "No such route. /openapi.json lists them." }),
  );

  await collectOpenApi(app, version);
  for (const routes of [operationRoutes, batchRoutes, whoamiRoutes, openRoutes])
    await app.register(routes, { gateway, isStopping });
  await app.register(monitorRoutes, { gateway, shedOrders });
  await app.register(consoleRoutes);
  return app;
}
