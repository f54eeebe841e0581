import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { FastifyReply } from "fastify";

export const REQUEST_ID = "x-request-id";

/** Fits the ids of the usual proxies, and nothing that could disturb a log. */
export const SANE_ID = /^[\w.:=+/@-]{1,128}$/;

/** The sender's own, or else a new one. */
export function requestIdOf(request?: IncomingMessage): string {
  const given = request?.headers[REQUEST_ID];
  return typeof given === "string" && SANE_ID.test(given) ? given : randomUUID();
}

/** For a server's first hook, and for its error handler, which a URL that cannot be read reaches with no hook run. */
export function withRequestId(reply: FastifyReply): FastifyReply {
  return reply.header(REQUEST_ID, reply.request.id);
}
