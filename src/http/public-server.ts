import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { codeOf } from "../ledger/errors.js";
import { listenerOptions } from "./listener-options.js";
import { readWaitPage } from "./pages/wait-page.js";
import { type Problem, sendProblem } from "./problem.js";
import type { ServerOptions } from "./server.js";

/** Longer than a waiting room's polls are apart, so that a browser keeps its connection. */
const KEEP_ALIVE_MS = 15_000;
const SILENT_CONNECTION_MS = 30_000;
/** The process also has a sale to serve. */
const MAX_CONNECTIONS = 50_000;
const FAILURE_LOG_EVERY_MS = 1000;

/** The address is the secret, so no cache, search engine or next page may have it. */
const HEADERS = {
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-robots-tag": "noindex",
};

const NOT_FOUND: Problem = { code: "not_found", message: "There is nothing here." };
const UNKNOWN_TOKEN: Problem = { code: "unknown_entry", message: "No entry has this token." };
const HAS_BODY: Problem = { code: "invalid_request", message: "body must be empty", field: "body" };

type ByToken = { Params: { token: string } };

/** What a buyer's browser needs, with no key, and nothing else. */
export async function createPublicServer({
  gateway: { queues },
  logger,
  tls,
}: Pick<ServerOptions, "gateway" | "logger" | "tls">): Promise<FastifyInstance> {
  const handleError = createErrorHandler();
  const app = fastify({
    ...listenerOptions(logger, tls),
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionTimeout: SILENT_CONNECTION_MS,
    // The page repeats a poll that is cut off.
    forceCloseConnections: true,
    frameworkErrors: handleError,
  });
  app.server.maxConnections = MAX_CONNECTIONS;
  app.setErrorHandler(handleError);
  app.addHook("onRequest", ({ is404, headers }, reply, done) => {
    reply.headers(HEADERS);
    const hasBody = "transfer-encoding" in headers || Number(headers["content-length"]) > 0;
    if (is404 || hasBody) sendProblem(reply.header("connection", "close"), is404 ? NOT_FOUND : HAS_BODY);
    else done();
  });

  app.get<ByToken>(
    "/entries/:token",
    async ({ params }, reply) => (await queues.entryByToken(params.token)) ?? sendProblem(reply, UNKNOWN_TOKEN),
  );

  const { html, policy } = await readWaitPage();
  app.get<ByToken>("/wait/:token", async ({ params }, reply) => {
    // In an outage the page must still load, since it is what keeps trying.
    const mayExist = await queues.entryByToken(params.token).then(Boolean, () => true);
    reply.code(mayExist ? 200 : 404).header("content-security-policy", policy);
    return reply.type("text/html; charset=utf-8").send(html);
  });
  return app;
}

/** A failure's own words could tell the public of the servers, or tell the log a token. */
function createErrorHandler(): (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => void {
  let loggedAt = Number.NEGATIVE_INFINITY;
  return (error, request, reply) => {
    reply.headers(HEADERS);
    if (error.statusCode !== undefined && error.statusCode < 500) return void sendProblem(reply, NOT_FOUND);
    const code = codeOf(error) ?? error.name;
    if (performance.now() - loggedAt > FAILURE_LOG_EVERY_MS) {
      loggedAt = performance.now();
      request.log.warn({ route: request.routeOptions.url, code }, "A buyer's poll failed.");
    }
    sendProblem(reply, { code: code === "busy" ? code : "unavailable", message: "Try again in a moment." });
  };
}
