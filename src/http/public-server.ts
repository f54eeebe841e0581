import fastify, { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { codeOf } from "../ledger/errors.js";
import { listenerOptions } from "./listener-options.js";
import { chooseLanguage } from "./pages/wait/languages.js";
import { readWaitPage } from "./pages/wait-page.js";
import { type Problem, sendProblem } from "./problem.js";
import { withRequestId } from "./request-id.js";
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

/** A token with something after it, as a mail program or a careless copy leaves it. */
const TOKEN_AND_MORE = /^\/wait\/([\w-]{24})([^\w?-][^?]*)/;

type ByToken = { Params: { token: string }; Querystring: { peek?: string } };
type Answer = (request: FastifyRequest, reply: FastifyReply) => void;
type Options = Pick<ServerOptions, "gateway" | "logger" | "tls"> & {
  /** The sites whose pages may read entries. */
  origins?: readonly string[];
};

/** What a buyer's browser needs, with no key, and nothing else. */
export async function createPublicServer({
  gateway: { queues },
  logger,
  tls,
  origins = [],
}: Options): Promise<FastifyInstance> {
  const { render, policy } = await readWaitPage();
  function sendPage(
    request: FastifyRequest,
    reply: FastifyReply,
    isUnknown: boolean,
    locale: string | null,
  ): FastifyReply {
    const html = render({ ...chooseLanguage(locale, request.headers["accept-language"]), isUnknown });
    reply.code(isUnknown ? 404 : 200).header("content-security-policy", policy);
    return reply.type("text/html; charset=utf-8").send(html);
  }

  /** A person gets a page, and a program gets JSON. */
  const answerLost: Answer = (request, reply) => {
    const { method, url, headers } = request;
    const isPerson = method === "GET" && (/^\/($|\?|wait\b)/.test(url) || headers.accept?.includes("text/html"));
    const [, token, more = ""] = TOKEN_AND_MORE.exec(url) ?? [];
    if (!isPerson) sendProblem(reply, NOT_FOUND);
    // Relative, since a proxy may have put a prefix before the path.
    else if (token) reply.redirect(`./${"../".repeat(more.split("/").length - 1)}${token}`);
    else sendPage(request, reply, true, null);
  };

  const handleError = createErrorHandler(answerLost);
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
  app.addHook("onRequest", (request, reply, done) => {
    const { is404, headers } = request;
    withRequestId(reply).headers(HEADERS);
    if (origins.length > 0) reply.header("vary", "origin");
    if (headers.origin && origins.includes(headers.origin)) reply.header("access-control-allow-origin", headers.origin);
    const hasBody = "transfer-encoding" in headers || Number(headers["content-length"]) > 0;
    if (is404) answerLost(request, reply.header("connection", "close"));
    else if (hasBody) sendProblem(reply.header("connection", "close"), HAS_BODY);
    else done();
  });

  app.get<ByToken>("/entries/:token", async ({ params, query }, reply) => {
    const entry = await queues.entryByToken(params.token, { peek: query.peek === "true" });
    return entry ?? sendProblem(reply, UNKNOWN_TOKEN);
  });

  app.get<ByToken>("/wait/:token", async (request, reply) => {
    // It only peeks, since a link's preview is not its buyer. In an outage the page must still load, to keep trying.
    const entry = await queues.entryByToken(request.params.token, { peek: true }).catch(() => undefined);
    if (entry !== null && !TOKEN_AND_MORE.test(request.url))
      return sendPage(request, reply, false, entry?.locale ?? null);
    answerLost(request, reply);
    return reply;
  });
  return app;
}

/** A failure's own words could tell the public of the servers, or tell the log a token. */
function createErrorHandler(
  answerLost: Answer,
): (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => void {
  let loggedAt = Number.NEGATIVE_INFINITY;
  return (error, request, reply) => {
    withRequestId(reply).headers(HEADERS);
    if (error.statusCode !== undefined && error.statusCode < 500) return answerLost(request, reply);
    const code = codeOf(error) ?? error.name;
    if (performance.now() - loggedAt > FAILURE_LOG_EVERY_MS) {
      loggedAt = performance.now();
      request.log.warn({ reqId: request.id, route: request.routeOptions.url, code }, "A buyer's poll failed.");
    }
    sendProblem(reply, { code: code === "busy" ? code : "unavailable", message: "Try again in a moment." });
  };
}
