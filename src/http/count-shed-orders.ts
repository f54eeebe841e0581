import type { FastifyInstance } from "fastify";
import { Counter, Registry } from "prom-client";

export type ShedOrders = { count(): number; metrics(): Promise<string> };

/** In an overload the service answers `busy` to orders that it has not read, and so the gateway never counts them. */
export function countShedOrders(app: FastifyInstance): ShedOrders {
  let count = 0;
  app.addHook("onSend", (request, reply, _payload, done) => {
    const isUnread = reply.statusCode === 503 && request.body === undefined && request.method === "POST";
    if (isUnread && request.routeOptions.url === "/v1/reservations") count += 1;
    done();
  });
  const registry = new Registry();
  new Counter({
    name: "stockgate_orders_shed_total",
    help: "Orders that the HTTP service answered with busy, unread, in an overload.",
    registers: [registry],
    collect() {
      this.reset();
      this.inc(count);
    },
  });
  return { count: () => count, metrics: () => registry.metrics() };
}
