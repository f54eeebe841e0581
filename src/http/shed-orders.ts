import type { FastifyInstance, FastifyRequest } from "fastify";
import { Counter, Registry } from "prom-client";
import type { Gateway } from "../gateway/gateway.js";
import type { Busy } from "../ledger/refusals.js";
import { type Meter, meters } from "../platform/metrics/meter.js";
import { sendProblem } from "./problem.js";

/** Far shorter than the backlog that starts the shedding, so the rounds never run out of work. */
const SHED_FOR_MS = 100;

/** Counts the orders that are answered with `busy` unread, which the gateway never sees. */
export class ShedOrders {
  private shed = 0;
  private readonly registry = new Registry();
  private readonly counter = new Counter({
    name: "stockgate_orders_shed_total",
    help: "Orders that the HTTP service answered with busy, unread, in an overload.",
    registers: [this.registry],
  });
  private readonly meter: Meter | undefined;

  /** The gateway's meter takes the count to the rest of the fleet. */
  constructor(gateway: Gateway) {
    this.meter = meters.get(gateway);
  }

  get count(): number {
    return this.shed;
  }

  /** Does nothing for a request that is not an order. */
  note(request: Pick<FastifyRequest, "method" | "url">): void {
    if (!isOrder(request)) return;
    this.shed += 1;
    this.counter.inc();
    if (this.meter) this.meter.ordersShed += 1;
  }

  metrics(): Promise<string> {
    return this.registry.metrics();
  }
}

const isOrder = ({ method, url }: Pick<FastifyRequest, "method" | "url">): boolean =>
  method === "POST" && url === "/v1/reservations";

/**
 * Reading and checking an order costs several times what refusing it does, and in an overload that would take the time
 * that sales need. So for a moment after the gateway has told a buyer to stay away, orders get the same answer unread.
 * Returns the gateway for the routes to use.
 */
export function shedOrdersInOverload(app: FastifyInstance, gateway: Gateway, shedOrders: ShedOrders): Gateway {
  let overload: { refusal: Busy; until: number } | undefined;
  app.addHook("onRequest", (request, reply, done) => {
    if (!overload || !isOrder(request) || performance.now() >= overload.until) return done();
    shedOrders.note(request);
    sendProblem(reply, overload.refusal);
  });
  return {
    ...gateway,
    async reserve(...args) {
      const result = await gateway.reserve(...args);
      if ("retryAfterMs" in result) overload = { refusal: result, until: performance.now() + SHED_FOR_MS };
      return result;
    },
  };
}
