import { Writable } from "node:stream";
import type { FastifyInstance } from "fastify";

const LOOK_EVERY_MS = 50;
/** A client that has just been answered may be sending its next request on another connection. */
const IDLE_GRACE_MS = 250;
/** Both how long idle connections are kept at most, and how long after the last answer the others are. */
const PATIENCE_MS = 2000;

/** Makes `app.close()` answer every request that has arrived, without waiting on clients that never finish theirs. */
export function drainOnClose(app: FastifyInstance, isStopping?: () => boolean): void {
  const answering = new Set<object>();
  /** Replies that are written bit by bit. */
  const streams = new Set<Writable>();
  let closing = false;
  let answeredLately = false;

  app.addHook("preHandler", (request, _reply, done) => {
    answering.add(request);
    done();
  });
  app.addHook("onSend", (request, reply, payload, done) => {
    answeredLately = answering.delete(request) || answeredLately;
    if (payload instanceof Writable) streams.add(payload.once("close", () => streams.delete(payload)));
    if (closing || isStopping?.()) reply.header("connection", "close");
    done();
  });
  app.addHook("preClose", (done) => {
    closing = true;
    // Node would cut idle connections at once, and with them any request that is just on its way.
    const { server } = app;
    const closeIdle = server.closeIdleConnections.bind(server);
    server.closeIdleConnections = (): void => {};
    const closingSince = performance.now();
    let quietSince = closingSince;

    function look(): void {
      const now = performance.now();
      if (answeredLately || answering.size > 0 || [...streams].some((stream) => !stream.writableEnded))
        quietSince = now;
      answeredLately = false;
      if (now - quietSince >= PATIENCE_MS) server.closeAllConnections();
      else if (now - quietSince >= IDLE_GRACE_MS || now - closingSince >= PATIENCE_MS) closeIdle();
    }
    // After a stall the timers run first, and the requests that came meanwhile must be read before anything is cut.
    const watch = setInterval(() => setImmediate(look), LOOK_EVERY_MS).unref();
    server.once("close", () => clearInterval(watch));
    done();
  });
}
