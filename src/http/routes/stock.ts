import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { setStockBody } from "../../features/items/inputs.js";
import type { Gateway } from "../../gateway/gateway.js";
import { sendProblem } from "../problem.js";
import { idempotencyHeaders, item, nothing, problems, skuParams } from "./schemas.js";
import { REPLAY_HEADER, REPLAY_NOTE } from "./send-result.js";

export const stockRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  app.put("/v1/items/:sku/stock", {
    config: { access: "admin" },
    schema: {
      operationId: "setStock",
      summary: "Set an item's stock, or its unsold units, to a count. Holds and sales stay. Needs the admin key.",
      description: REPLAY_NOTE,
      params: skuParams,
      headers: idempotencyHeaders,
      querystring: nothing,
      body: setStockBody,
      response: {
        200: z.object({ item, short: z.int().describe("How many more units are held or sold than the count has.") }),
        ...problems("unknown_item", "key_reused", "outcome_unknown"),
      },
    },
    async handler({ params, body, headers }, reply) {
      const result = await gateway.items.setStock(params.sku, { ...body, idempotencyKey: headers["idempotency-key"] });
      if (!result.ok) return sendProblem(reply, result);
      if (result.replayed) reply.header(REPLAY_HEADER.name, REPLAY_HEADER.value);
      return { item: result.item, short: result.short };
    },
  });
};
