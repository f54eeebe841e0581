import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { StockgateError } from "../ledger/errors.js";
import { Forbidden } from "./callers.js";
import { sendProblem } from "./problem.js";
import { withRequestId } from "./request-id.js";

const OUTAGE_LOG_EVERY_MS = 1000;

/** Fastify's own refusals, by its code. */
const UNREADABLE: Record<string, { field: string; rule: string }> = {
  FST_ERR_CTP_BODY_TOO_LARGE: {
    field: "body",
    rule: "must be at most 1 MiB, or 12 MiB for a new item or an admin's batch",
  },
  FST_ERR_CTP_INVALID_MEDIA_TYPE: { field: "Content-Type", rule: "must be application/json" },
  FST_ERR_MAX_PARAM_LENGTH: { field: "url", rule: "is too long" },
  FST_ERR_BAD_URL: { field: "url", rule: "must be percent-encoded UTF-8" },
};

export function createErrorHandler(): (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => void {
  let outageLoggedAt = Number.NEGATIVE_INFINITY;
  return (error, request, reply) => {
    const route = request.routeOptions.url;
    withRequestId(reply);
    if (error instanceof Forbidden) {
      sendProblem(reply, { code: error.code, message: error.message });
    } else if (error instanceof StockgateError && error.code !== "internal") {
      // An outage fails every request alike, and must not flood the log.
      if (
        !["invalid_request", "cursor_expired"].includes(error.code) &&
        performance.now() - outageLoggedAt > OUTAGE_LOG_EVERY_MS
      ) {
        outageLoggedAt = performance.now();
        request.log.warn(
          { reqId: request.id, route, code: error.code },
          error.cause instanceof Error ? error.cause.message : error.message,
        );
      }
      sendProblem(reply, { code: error.code, message: error.message, field: error.field });
    } else if (error.statusCode !== undefined && error.statusCode < 500) {
      const { field, rule } = UNREADABLE[error.code] ?? { field: "body", rule: "could not be read" };
      sendProblem(reply, { code: "invalid_request", message: `${field} ${rule}`, field }, error.statusCode);
    } else {
      sendProblem(reply, logFailure(request, error));
    }
  };
}

/** For a fault of ours, whose cause only the log may have. */
export function logFailure(request: FastifyRequest, error: unknown): { code: "internal"; message: string } {
  request.log.error({ reqId: request.id, route: request.routeOptions.url, err: error }, "A request failed.");
  return { code: "internal", message: `The gateway failed. Its log has the cause under ${request.id}.` };
}
