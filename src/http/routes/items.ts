import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { adjustBody, createItemRequest, updateItemInput } from "../../features/items/inputs.js";
import { rehearsalInput } from "../../features/retention/rehearsals.js";
import type { Gateway } from "../../gateway/gateway.js";
import { unknownItem } from "../../ledger/refusals.js";
import { PLAN_BODY_BYTES } from "../large-bodies.js";
import { sendProblem } from "../problem.js";
import {
  audit,
  health,
  idempotencyHeaders,
  item,
  itemPage,
  listItemsQueryString,
  namedItems,
  nothing,
  problems,
  skuParams,
} from "./schemas.js";
import { REPLAY_NOTE, sendResult } from "./send-result.js";

export const itemRoutes: FastifyPluginAsyncZod<{ gateway: Gateway }> = async (app, { gateway }) => {
  app.post("/v1/items", {
    config: { access: "admin" },
    bodyLimit: PLAN_BODY_BYTES,
    schema: {
      operationId: "createItem",
      summary: "Create an item. Needs the admin key.",
      querystring: nothing,
      body: createItemRequest,
      response: { 201: item, ...problems("item_exists", "unknown_item", "outcome_unknown") },
    },
    handler: async ({ body }, reply) => sendResult(reply, 201, await gateway.items.create(body)),
  });

  app.get("/v1/items", {
    config: { access: "shop" },
    schema: {
      operationId: "listItems",
      summary:
        "List items in order of sku, or read those that sku names, in that order and with null for an unknown one.",
      querystring: listItemsQueryString,
      response: { 200: itemPage.or(namedItems), ...problems() },
    },
    handler: async ({ query: { sku, ...query } }) =>
      sku ? { items: await gateway.items.getMany(sku) } : gateway.items.list(query),
  });

  app.get("/v1/items/:sku", {
    config: { access: "shop" },
    schema: {
      operationId: "getItem",
      summary: "Read an item and its figures.",
      params: skuParams,
      querystring: nothing,
      response: { 200: item, ...problems("unknown_item") },
    },
    handler: async ({ params: { sku } }, reply) =>
      (await gateway.items.get(sku)) ?? sendProblem(reply, unknownItem(sku)),
  });

  app.patch("/v1/items/:sku", {
    config: { access: "admin" },
    schema: {
      operationId: "updateItem",
      summary: "Change an item's settings; null clears one. Needs the admin key.",
      description: REPLAY_NOTE,
      params: skuParams,
      querystring: nothing,
      body: updateItemInput,
      response: { 200: item, ...problems("unknown_item", "outcome_unknown") },
    },
    handler: async ({ params, body }, reply) => sendResult(reply, 200, await gateway.items.update(params.sku, body)),
  });

  app.post("/v1/items/:sku/adjustments", {
    config: { access: "admin" },
    schema: {
      operationId: "adjustItem",
      summary: "Add stock, or withdraw available units. Needs the admin key.",
      description: REPLAY_NOTE,
      params: skuParams,
      headers: idempotencyHeaders,
      querystring: nothing,
      body: adjustBody,
      response: {
        200: item,
        ...problems(
          "unknown_item",
          "insufficient_stock",
          "units_taken",
          "unknown_unit",
          "key_reused",
          "outcome_unknown",
        ),
      },
    },
    handler: async ({ params, body, headers }, reply) => {
      const result = await gateway.items.adjust(params.sku, { ...body, idempotencyKey: headers["idempotency-key"] });
      return sendResult(reply, 200, result);
    },
  });

  app.get("/v1/items/:sku/audit", {
    config: { access: "admin" },
    schema: {
      operationId: "auditItem",
      summary: "Check an item's figures against its reservations. Needs a support or admin key.",
      params: skuParams,
      querystring: nothing,
      response: { 200: audit, ...problems("unknown_item", "timeout") },
    },
    handler: async ({ params: { sku } }, reply) => {
      const result = await gateway.items.audit(sku);
      return "code" in result ? sendProblem(reply, unknownItem(sku)) : result;
    },
  });

  app.post("/v1/rehearsals", {
    config: { access: "admin" },
    schema: {
      operationId: "beginRehearsal",
      summary: "Make an item for a load test, which is in no list and has no events. Needs the admin key.",
      querystring: nothing,
      body: rehearsalInput,
      response: { 201: item, ...problems("outcome_unknown") },
    },
    handler: async ({ body }, reply) => sendResult(reply, 201, await gateway.rehearsals.begin(body)),
  });

  app.delete("/v1/rehearsals/:sku", {
    config: { access: "admin" },
    schema: {
      operationId: "endRehearsal",
      summary: "Delete a rehearsal's item and its reservations. Needs the admin key.",
      params: skuParams,
      querystring: nothing,
      response: { 200: health, ...problems("unknown_item", "outcome_unknown") },
    },
    handler: async ({ params }, reply) => {
      const result = await gateway.rehearsals.end(params.sku);
      return result.ok ? result : sendProblem(reply, result);
    },
  });
};
