import type { FastifyRequest, FastifySchema } from "fastify";
import { z } from "zod";
import { fields, name, userId } from "../../ledger/values.js";
import type { Argument, Operation, Route } from "../../platform/operations/operation.js";
import { listInQuery, numberInQuery } from "../../platform/operations/schemas.js";
import { idempotencyHeaders, nothing } from "./schemas.js";

type RouteRequest = { schemas: FastifySchema; argumentsOf(request: FastifyRequest): unknown[] };

/** Where in a request each of an operation's arguments travels. */
export function requestOf({ args, polls }: Operation, { at, query }: Route): RouteRequest {
  const isInPath = (argument: Argument): boolean => at.split("/").includes(`:${argument.name}`);
  const params = args.filter(isInPath).map((argument) => [argument.name, inUrl(argument.schema)]);
  // Whether a poll only peeks is up to the caller's key.
  const input = polls ? undefined : args.find(({ schema }) => schema instanceof z.ZodObject);
  const whole = (input?.schema ?? nothing) as z.ZodObject;
  const isRead = at.startsWith("GET");
  const { idempotencyKey, ...unkeyed } = whole.shape;
  const isKeyed = !isRead && idempotencyKey !== undefined;
  const hasBody = !isRead && (input !== undefined || !at.startsWith("DELETE"));
  const inQuery = Object.entries(whole.shape).map(([field, schema]) => [field, fieldInQuery(schema)]);

  function inputOf({ query, body, headers }: FastifyRequest): unknown {
    if (isRead) return query;
    return isKeyed ? { idempotencyKey: headers["idempotency-key"], ...Object(body) } : body;
  }

  return {
    schemas: {
      ...(params.length > 0 && { params: fields(Object.fromEntries(params)) }),
      ...(isKeyed && { headers: idempotencyHeaders }),
      querystring: query ?? (isRead ? withShape(whole, Object.fromEntries(inQuery)) : nothing),
      ...(hasBody && { body: withShape(whole, unkeyed) }),
    },
    argumentsOf: (request) =>
      args.map((argument) => (argument === input ? inputOf(request) : Object(request.params)[argument.name])),
  };
}

/** Unlike `omit` and `extend`, this keeps the rules that span several fields. */
function withShape(schema: z.ZodObject, shape: z.ZodRawShape): z.ZodObject {
  return schema.clone({ ...schema.def, shape });
}

function fieldInQuery(schema: z.ZodType): z.ZodType {
  let inner = schema;
  while (inner instanceof z.ZodOptional || inner instanceof z.ZodNullable) inner = inner.unwrap() as z.ZodType;
  const read = inUrl(inner);
  if (read === inner) return schema;
  return inner === schema ? read : read.optional();
}

/** A URL has only text. */
function inUrl(schema: z.ZodType): z.ZodType {
  if (schema === userId) return name;
  if (schema instanceof z.ZodNumber) return numberInQuery(schema);
  return schema instanceof z.ZodPipe && schema.out instanceof z.ZodArray ? listInQuery(schema) : schema;
}
