import type { FastifyInstance } from "fastify";
import { OVERLOADED } from "../domain/refusals.js";
import type { Gateway } from "../gateway/gateway.js";
import { sendProblem } from "./problem.js";

/** Far shorter than the backlog that shuts the door, so the rounds never run out of work. */
const SHUT_MS = 100;

/**
 * Reading and checking an order costs several times what refusing it does, and in an overload that would take the time
 * that sales need. So for a moment after the gateway has said that it is overloaded, orders are refused unread.
 * Returns the gateway for the routes to use.
 */
export function shutDoorOnOverload(app: FastifyInstance, gateway: Gateway): Gateway {
  let shutUntil = 0;
  app.addHook("onRequest", ({ method, url }, reply, done) => {
    if (method === "POST" && url === "/v1/reservations" && performance.now() < shutUntil)
      sendProblem(reply, OVERLOADED);
    else done();
  });
  return {
    ...gateway,
    async reserve(...args) {
      const result = await gateway.reserve(...args);
      if (!result.ok && result.message === OVERLOADED.message) shutUntil = performance.now() + SHUT_MS;
      return result;
    },
  };
}
