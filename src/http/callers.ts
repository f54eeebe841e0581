import type { FastifyRequest } from "fastify";
import { z } from "zod";
import type { Gateway } from "../gateway/gateway.js";
import type { Method } from "../gateway/methods.js";
import { OPERATIONS } from "../gateway/operations.js";
import { invalidRequest } from "../ledger/errors.js";
import type { Operation } from "../platform/operations/operation.js";
import { isTracing } from "../platform/tracing/registry.js";
import { asRemoteCaller } from "../platform/tracing/remote-caller.js";
import { refusalFor } from "./access.js";

// What a caller's key decides, for routes and for the calls of a batch alike.

/** An input that is no object is left for its own rule to refuse. */
export function withActor(input: unknown, { caller }: FastifyRequest): unknown {
  const isObject = input === undefined || (typeof input === "object" && !Array.isArray(input));
  return isObject ? { ...input, actor: caller?.name } : input;
}

export function takesActor({ args }: Operation): boolean {
  const last = args.at(-1)?.schema;
  return last instanceof z.ZodObject && "actor" in last.shape;
}

/** The key's name is the `actor`, and support only peeks. */
function argumentsFor(request: FastifyRequest, operation: Operation, given: unknown[]): unknown[] {
  const last = operation.args.length - 1;
  if (operation.polls && request.caller?.role === "support") given[last] = { peek: true };
  if (takesActor(operation)) given[last] = withActor(given[last], request);
  if (operation.takesOptions === "attributed") given[last + 1] = withActor(undefined, request);
  return given;
}

/** A call that the request's key may not make. */
export class Forbidden extends Error {
  readonly code = "forbidden";
}

/** `trace` has the headers of the call's own trace, if that is not the request's. */
export type CallAs = (
  request: FastifyRequest,
  name: string,
  args: unknown[],
  trace?: object | null,
) => Promise<unknown>;

/** Returns the function by which every route and batch calls the gateway. */
export function callerOf(gateway: Gateway): CallAs {
  const methodOf = (name: string): unknown =>
    name.split(".").reduce((part: unknown, key) => Object(part)[key], gateway);
  const methods = new Map(Array.from(OPERATIONS.keys(), (name) => [name, methodOf(name) as Method]));
  return (request, name, given, trace) => {
    const operation = OPERATIONS.get(name) as Operation;
    const { role, roleFor, writes, args } = operation;
    const refusal = refusalFor(request, roleFor?.(...given) ?? role, writes);
    if (refusal) throw new Forbidden(refusal.message);
    if (given.length > args.length)
      throw invalidRequest("args", `must have at most ${args.length} entries for ${name}`);
    const method = methods.get(name) as Method;
    const own = argumentsFor(request, operation, given);
    return isTracing() ? asRemoteCaller(request, trace, () => method(...own)) : method(...own);
  };
}

/** A secret code is money, and an entry's token would let its reader poll in the buyer's place. */
function withoutSecrets(this: Record<string, unknown>, field: string, value: unknown): unknown {
  if (field === "units" && this.secret === true && "refunded" in this) return undefined;
  return field === "token" && "pollAfterMs" in this ? "" : value;
}

/** A reply as this caller may see it. */
export function jsonFor({ caller }: FastifyRequest, body: unknown): string {
  return caller?.role === "support" ? JSON.stringify(body, withoutSecrets) : JSON.stringify(body);
}
