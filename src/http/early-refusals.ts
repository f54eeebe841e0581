import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import type { FastifyInstance } from "fastify";
import { codeOf } from "../ledger/errors.js";
import { PROBLEM_TYPE, type Problem, problemDocument, sendProblem } from "./problem.js";
import { REQUEST_ID, requestIdOf, withRequestId } from "./request-id.js";

// Node refuses some requests before any route sees them. Left alone, it and Fastify do so in formats of their own.

type EarlyRefusal = { status: number; field: string; rule: string };

const MALFORMED: EarlyRefusal = { status: 400, field: "request", rule: "must be well-formed HTTP/1.1" };
const NO_HOST: EarlyRefusal = { status: 400, field: "Host", rule: "must be sent" };
const UNKNOWN_EXPECTATION: EarlyRefusal = { status: 417, field: "Expect", rule: "must be 100-continue, or absent" };
const BY_ERROR_CODE: Record<string, EarlyRefusal> = {
  ERR_HTTP_REQUEST_TIMEOUT: { status: 408, field: "request", rule: "did not arrive whole in time" },
  HPE_CHUNK_EXTENSIONS_OVERFLOW: { status: 413, field: "body", rule: "must have shorter chunk extensions" },
  HPE_HEADER_OVERFLOW: { status: 431, field: "headers", rule: "and URL are too long" },
};

export const EARLY_STATUSES = [MALFORMED, NO_HOST, UNKNOWN_EXPECTATION, ...Object.values(BY_ERROR_CODE)].map(
  ({ status }) => status,
);

function problemOf({ field, rule }: EarlyRefusal): Problem {
  return { code: "invalid_request", message: `${field} ${rule}`, field };
}

function lastReply(
  refusal: EarlyRefusal,
  request?: IncomingMessage,
): { headers: Record<string, string | number>; body: string } {
  const body = JSON.stringify(problemDocument(problemOf(refusal), refusal.status));
  const type = `${PROBLEM_TYPE}; charset=utf-8`;
  const headers = { "content-type": type, "content-length": Buffer.byteLength(body), connection: "close" };
  return { headers: { ...headers, [REQUEST_ID]: requestIdOf(request) }, body };
}

/** For Fastify's `clientErrorHandler`. There is no request to reply to, only its socket. */
export function refuseUnreadable(error: Error, socket: Duplex): void {
  if (socket.writable) {
    const refusal = BY_ERROR_CODE[codeOf(error) ?? ""] ?? MALFORMED;
    const { headers, body } = lastReply(refusal);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
    socket.write([`HTTP/1.1 ${refusal.status} ${STATUS_CODES[refusal.status]}`, ...lines, "", body].join("\r\n"));
  }
  socket.destroy();
}

/** Takes over Node's checks of `Expect` and `Host`. The server must be made with `requireHostHeader: false`. */
export function refuseBadHeaders(app: FastifyInstance): void {
  app.server.on("checkExpectation", (request: IncomingMessage, response: ServerResponse) => {
    const { headers, body } = lastReply(UNKNOWN_EXPECTATION, request);
    response.writeHead(UNKNOWN_EXPECTATION.status, headers).end(body);
  });
  app.addHook("onRequest", ({ raw }, reply, done) => {
    if (raw.headers.host !== undefined || raw.httpVersion !== "1.1") done();
    else sendProblem(withRequestId(reply).header("connection", "close"), problemOf(NO_HOST), NO_HOST.status);
  });
}
