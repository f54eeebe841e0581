import { hash } from "node:crypto";
import type { FastifyReply, FastifyRequest } from "fastify";
import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import type { Availability, UnitPlan } from "../../features/seats/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import { unknownItem } from "../../ledger/refusals.js";
import { sendProblem } from "../problem.js";
import { nothing, problems, skuParams } from "./schemas.js";

const [text, number] = [z.string().nullable(), z.number().nullable()];
const unit = z.object({
  id: z.string(),
  section: text,
  row: text,
  place: number,
  rank: z.int(),
  x: number,
  y: number,
  accessible: z.boolean(),
});
const plan = z.object({ units: z.array(unit), version: z.string() }) satisfies z.ZodType<UnitPlan>;
const availability = z.object({ free: z.string(), version: z.string() }) satisfies z.ZodType<Availability>;
const NOT_MODIFIED = z.null().describe("If-None-Match has the ETag of what would be sent.");

/** Sets the ETag, and says whether the caller has that already. A proxy that compresses makes it a weak one. */
function isKnown({ headers }: FastifyRequest, reply: FastifyReply, tag: string): boolean {
  reply.header("ETag", `"${tag}"`).header("Cache-Control", "no-cache");
  const known = headers["if-none-match"] ?? "";
  return known === "*" || known.includes(`"${tag}"`);
}

/** Even `null` would be a body, with a length that strict clients wait for. */
const notModified = (reply: FastifyReply): FastifyReply => reply.code(304).send();

const noUnits = (reply: FastifyReply, sku: string): FastifyReply =>
  sendProblem(reply, { ...unknownItem(sku), message: `No item with units has the sku "${sku}".` });

export const unitRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway: { items } }) => {
  app.get("/v1/items/:sku/units", {
    config: { access: "shop" },
    schema: {
      operationId: "getUnits",
      summary: "Read an item's plan of seats. It has an ETag.",
      params: skuParams,
      querystring: nothing,
      response: { 200: plan, 304: NOT_MODIFIED, ...problems("unknown_item") },
    },
    async handler(request, reply) {
      const { sku } = request.params;
      const current = await items.availability(sku);
      if (current && isKnown(request, reply, current.version)) return notModified(reply);
      const found = await items.units(sku);
      return found ? reply.header("ETag", `"${found.version}"`).send(found) : noUnits(reply, sku);
    },
  });

  app.get("/v1/items/:sku/availability", {
    config: { access: "shop" },
    schema: {
      operationId: "getAvailability",
      summary: "Read which units are free, as a bitmap in the plan's order. It has an ETag.",
      params: skuParams,
      querystring: nothing,
      response: { 200: availability, 304: NOT_MODIFIED, ...problems("unknown_item") },
    },
    async handler(request, reply) {
      const found = await items.availability(request.params.sku);
      if (!found) return noUnits(reply, request.params.sku);
      return isKnown(request, reply, hash("sha1", found.version + found.free, "base64url"))
        ? notModified(reply)
        : found;
    },
  });
};
