import { Transform } from "node:stream";
import { errorCodes, type FastifyInstance } from "fastify";
import { StockgateError } from "../ledger/errors.js";
import type { ShedOrders } from "./shed-orders.js";

/** Ordinary orders are far smaller, and so are never refused here. */
const LARGE_FROM_BYTES = 16 * 1024;
const MAX_BYTES_IN_HAND = 16 * 1024 * 1024;
export const BODY_BYTES = 1024 * 1024;
/** For an admin, who may bring a whole seating plan. */
export const PLAN_BODY_BYTES = 12 * 1024 * 1024;

/** A body is kept until it is whole, so without a limit over all of them, slow clients could fill the memory. */
export function limitLargeBodies(app: FastifyInstance, shedOrders: ShedOrders): void {
  let inHand = 0;
  app.addHook("preParsing", (request, reply, body, done) => {
    const { headers, caller } = request;
    const declared = Number(headers["content-length"] ?? 0);
    if (!headers["transfer-encoding"] && declared <= LARGE_FROM_BYTES) return done();
    // Fastify keeps to the route's own limit. Where that has room for a plan, only an admin may use it.
    const isCapped = request.routeOptions.bodyLimit > BODY_BYTES && caller?.role !== "admin";
    if (isCapped && declared > BODY_BYTES) {
      reply.header("connection", "close");
      return done(new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE());
    }
    let [received, counted] = [0, 0];
    const counter = new Transform({
      transform(chunk: Buffer, _encoding, pass): void {
        received += chunk.length;
        if (isCapped && received > BODY_BYTES) {
          pass(new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE());
          return;
        }
        const bytes = received > LARGE_FROM_BYTES ? chunk.length : 0;
        const fits = inHand + bytes <= MAX_BYTES_IN_HAND;
        counted += fits ? bytes : 0;
        inHand += fits ? bytes : 0;
        if (!fits) shedOrders.note(request);
        if (fits) pass(null, chunk);
        else pass(new StockgateError("busy", "Too many large requests are arriving. Try again."));
      },
    });
    reply.raw.once("close", () => {
      counter.destroy();
      inHand -= counted;
    });
    // Fastify stops listening once it has refused a body, and an unheard error would end the process.
    counter.on("error", () => {});
    done(null, body.pipe(counter));
  });
}
