import type { SecureContextOptions } from "node:tls";
import fastify, { type FastifyBaseLogger, type FastifyInstance, LogController } from "fastify";
import type { Gateway } from "../gateway/gateway.js";
import { type AccessKeys, createAccessCheck } from "./access.js";
import { consoleRoutes } from "./console-routes.js";
import { countShedOrders } from "./count-shed-orders.js";
import { drainOnClose } from "./drain.js";
import { createErrorHandler } from "./handle-error.js";
import { historyRoutes } from "./history-routes.js";
import { itemRoutes } from "./item-routes.js";
import { limitLargeBodies } from "./large-bodies.js";
import { monitorRoutes } from "./monitor-routes.js";
import { openRoutes } from "./open-routes.js";
import { collectOpenApi } from "./openapi.js";
import { shutDoorOnOverload } from "./overload-door.js";
import { sendProblem } from "./problem.js";
import { readInputStrictly } from "./read-input.js";
import { reservationRoutes } from "./reservation-routes.js";

export type ServerOptions = AccessKeys & {
  gateway: Gateway;
  logger: FastifyBaseLogger;
  version: string;
  /** With a certificate and its key, the service speaks HTTPS. */
  tls?: SecureContextOptions | undefined;
};

/** For a request to arrive. The wait for its answer does not count. */
const REQUEST_TIMEOUT_MS = 10_000;
const CHECK_FOR_SLOW_CLIENTS = { connectionsCheckingInterval: 1000, headersTimeout: REQUEST_TIMEOUT_MS };

export async function createServer(options: ServerOptions): Promise<FastifyInstance> {
  const { logger, version, tls } = options;
  const handleError = createErrorHandler();
  const app = fastify({
    loggerInstance: logger,
    http: CHECK_FOR_SLOW_CLIENTS,
    ...(tls && { https: { ...tls, ...CHECK_FOR_SLOW_CLIENTS, handshakeTimeout: REQUEST_TIMEOUT_MS } }),
    // Two lines a request would cost more than the sale itself.
    logController: new LogController({ disableRequestLogging: true }),
    // So would a logger for each.
    childLoggerFactory: (parent) => parent,
    bodyLimit: 1024 * 1024,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    // As long as Node lets a URL be, so that an overlong sku is refused by its rule and not as an unknown route.
    routerOptions: { maxParamLength: 16_384 },
    frameworkErrors: handleError,
  });

  const checkAccess = createAccessCheck(options);
  app.addHook("onRequest", (request, reply, done) => {
    const problem = checkAccess(request);
    if (problem) sendProblem(reply, problem);
    else done();
  });
  if (logger.level === "debug" || logger.level === "trace") {
    app.addHook("onResponse", async ({ id, log, method, routeOptions }, { statusCode, elapsedTime }) => {
      log.debug(
        { reqId: id, method, route: routeOptions.url, statusCode, elapsedMs: elapsedTime },
        "Answered a request.",
      );
    });
  }
  const gateway = shutDoorOnOverload(app, options.gateway);
  const shedOrders = countShedOrders(app);
  readInputStrictly(app);
  limitLargeBodies(app);
  drainOnClose(app);
  // Replies are built from typed values, so their schemas describe them and need not filter them.
  app.setSerializerCompiler(() => (body) => JSON.stringify(body));
  app.setErrorHandler(handleError);
  app.setNotFoundHandler((_request, reply) =>
    sendProblem(reply, { code: "not_found", message: "No such route. /openapi.json lists them." }),
  );

  await collectOpenApi(app, version);
  for (const routes of [itemRoutes, reservationRoutes, historyRoutes, openRoutes])
    await app.register(routes, { gateway });
  await app.register(monitorRoutes, { gateway, shedOrders });
  await app.register(consoleRoutes);
  return app;
}
