import type { FastifyInstance, FastifyRequest } from "fastify";
import { z } from "zod";
import type { CallRules } from "../gateway/remote-calls.js";

// What a caller's key decides besides access, for routes and for the calls of a batch alike.

/** An input that is no object is left for its own rule to refuse. */
function withActor(input: unknown, { caller }: FastifyRequest): unknown {
  const isObject = input === undefined || (typeof input === "object" && !Array.isArray(input));
  return isObject ? { ...input, actor: caller?.name } : input;
}

/** In each route that is added after this, and whose body takes an `actor`, that is the key's name. */
export function nameActors(app: FastifyInstance): void {
  app.addHook("onRoute", (route) => {
    const body = route.schema?.body;
    if (!(body instanceof z.ZodObject && "actor" in body.shape)) return;
    route.preValidation = async (request): Promise<void> => {
      request.body = withActor(request.body, request);
    };
  });
}

export function onlyPeeks({ caller }: FastifyRequest): boolean {
  return caller?.role === "support";
}

/** The arguments with which a call of a batch is made. */
export function argumentsFor(request: FastifyRequest, rules: CallRules, given: unknown[]): unknown[] {
  const last = rules.args - 1;
  const endingIn = (value: unknown): unknown[] => Object.assign([...given], { [last]: value });
  if (rules.polls && onlyPeeks(request)) return endingIn({ peek: true });
  return rules.access === "admin" && rules.writes && !rules.eventless
    ? endingIn(withActor(given[last], request))
    : given;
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
