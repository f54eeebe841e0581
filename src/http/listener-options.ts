import type { Server } from "node:http";
import type { SecureContextOptions } from "node:tls";
import { type FastifyBaseLogger, type FastifyHttpOptions, LogController } from "fastify";
import { refuseUnreadable } from "./early-refusals.js";
import { requestIdOf } from "./request-id.js";

/** For a request to arrive. The wait for its answer does not count. */
const REQUEST_TIMEOUT_MS = 10_000;
const NODE_OPTIONS = {
  connectionsCheckingInterval: 1000,
  headersTimeout: REQUEST_TIMEOUT_MS,
  requireHostHeader: false,
};

/** What the service and the public listener have in common. */
export function listenerOptions(logger: FastifyBaseLogger, tls?: SecureContextOptions): FastifyHttpOptions<Server> {
  return {
    loggerInstance: logger,
    http: NODE_OPTIONS,
    ...(tls && { https: { ...tls, ...NODE_OPTIONS, handshakeTimeout: REQUEST_TIMEOUT_MS } }),
    // Two lines a request would cost more than the sale itself, and would have buyers' tokens.
    logController: new LogController({ disableRequestLogging: true }),
    // A logger for each would cost as much.
    childLoggerFactory: (parent) => parent,
    genReqId: requestIdOf,
    requestTimeout: REQUEST_TIMEOUT_MS,
    clientErrorHandler: refuseUnreadable,
  };
}
