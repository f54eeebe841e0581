import type { FastifyInstance, FastifyPluginAsync, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import type { Gateway } from "../../gateway/gateway.js";
import { OPERATIONS } from "../../gateway/operations.js";
import type { Call, Operation, Route, UrlFields } from "../../platform/operations/operation.js";
import { NEEDS } from "../../platform/operations/roles.js";
import type { CallAs } from "../callers.js";
import { callerOf, takesActor, withActor } from "../callers.js";
import { PLAN_BODY_BYTES } from "../large-bodies.js";
import { type Problem, type ProblemCode, type ReplyHeader, sendProblem } from "../problem.js";
import { requestOf } from "./request.js";
import { problems } from "./schemas.js";

export const REPLAY_NOTE = "A repeat has the same status, the resource as it is now, and Idempotent-Replayed: true.";

export const REPLAY_HEADER: ReplyHeader = {
  name: "Idempotent-Replayed",
  value: "true",
  description: "Present if an earlier request had made this change already.",
};

const NOT_MODIFIED = z.null().describe("If-None-Match has the ETag of what would be sent.");

/** The routes that the operations declare. */
export const operationRoutes: FastifyPluginAsync<{ gateway: Gateway }> = async (app, { gateway }) => {
  const callAs = callerOf(gateway);
  for (const [name, operation] of OPERATIONS)
    for (const route of routesOf(operation)) addRoute(app, callAs, name, operation, route);
};

function routesOf({ route = [] }: Operation): Route[] {
  return Array.isArray(route) ? route : [route];
}

function addRoute(app: FastifyInstance, callAs: CallAs, name: string, operation: Operation, route: Route): void {
  const { role, writes, refusals = [] } = operation;
  const [method, url] = route.at.split(" ") as [string, string];
  const { schemas, argumentsOf } = requestOf(operation, route);
  const nameActor = async (request: FastifyRequest): Promise<void> => {
    request.body = withActor(request.body, request);
  };
  app.route({
    method,
    url,
    config: { access: role, writes },
    ...(route.takesPlan && { bodyLimit: PLAN_BODY_BYTES }),
    ...(takesActor(operation) && { preValidation: nameActor }),
    schema: {
      operationId: route.operationId,
      summary: route.summary + NEEDS[role],
      ...(route.replays && { description: REPLAY_NOTE }),
      ...schemas,
      response: {
        [route.status ?? 200]: route.result,
        ...(route.etag && { 304: NOT_MODIFIED }),
        ...problems(...([...refusals, ...(writes ? ["outcome_unknown"] : [])] as ProblemCode[])),
      },
    },
    async handler(request, reply) {
      const call: Call = (name, ...args) => callAs(request, name, args);
      const knownTag = route.currentEtag && (await route.currentEtag(call, urlFieldsOf(request)));
      if (knownTag && isKnown(reply, knownTag)) return notModified(reply);
      const args = argumentsOf(request);
      const result = await (route.answer ? route.answer(call, urlFieldsOf(request)) : callAs(request, name, args));
      return sendResult(reply, route, args, result as Outcome);
    },
  });
}

type Outcome = { replayed?: boolean } | Problem | null;

function sendResult(reply: FastifyReply, route: Route, args: unknown[], result: Outcome): FastifyReply {
  if (result === null || "code" in result) return sendProblem(reply, route.missing?.(...args) ?? (result as Problem));
  if (route.etag && isKnown(reply, route.etag(result))) return notModified(reply);
  if (route.replays && result.replayed) reply.header(REPLAY_HEADER.name, REPLAY_HEADER.value);
  return reply.code(route.status ?? 200).send(route.body ? route.body(result) : result);
}

function urlFieldsOf({ params, query }: FastifyRequest): UrlFields {
  return { ...Object(params), ...Object(query) };
}

/** Sets the ETag, and says whether the caller has that already. A proxy that compresses makes it a weak one. */
function isKnown(reply: FastifyReply, tag: string): boolean {
  reply.header("ETag", `"${tag}"`).header("Cache-Control", "no-cache");
  const known = reply.request.headers["if-none-match"] ?? "";
  return known === "*" || known.includes(`"${tag}"`);
}

/** Even `null` would be a body, with a length that strict clients wait for. */
const notModified = (reply: FastifyReply): FastifyReply => reply.code(304).send();
