import type { FastifyInstance } from "fastify";

const QUIET_MS = 1000;
const IDLE_GRACE_MS = 250;

/** Makes `app.close()` answer every request that has arrived, without waiting on clients that never finish theirs. */
export function drainOnClose(app: FastifyInstance): void {
  const answering = new Set<object>();
  let closing = false;
  let answeredLately = false;

  app.addHook("preHandler", (request, _reply, done) => {
    answering.add(request);
    done();
  });
  app.addHook("onSend", (request, reply, _payload, done) => {
    answeredLately = answering.delete(request) || answeredLately;
    if (closing) reply.header("connection", "close");
    done();
  });
  app.addHook("preClose", (done) => {
    closing = true;
    // Node would cut idle connections at once, and with them any request that is just on its way.
    const { server } = app;
    setTimeout(server.closeIdleConnections.bind(server), IDLE_GRACE_MS).unref();
    server.closeIdleConnections = (): void => {};
    const watch = setInterval(() => {
      if (answering.size === 0 && !answeredLately) app.server.closeAllConnections();
      answeredLately = false;
    }, QUIET_MS).unref();
    app.server.once("close", () => clearInterval(watch));
    done();
  });
}
