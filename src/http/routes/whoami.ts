import type { FastifyPluginAsyncZod } from "fastify-type-provider-zod";
import { z } from "zod";
import { ROLES } from "../../platform/operations/roles.js";
import type { Caller } from "../access.js";
import { nothing, problems } from "./schemas.js";

export const whoamiRoutes: FastifyPluginAsyncZod = async (app) => {
  app.get("/v1/whoami", {
    config: { access: "shop" },
    schema: {
      operationId: "whoami",
      summary: "The name and role of the key that was sent.",
      querystring: nothing,
      response: { 200: z.object({ name: z.string(), role: z.enum(ROLES) }), ...problems() },
    },
    handler: async ({ caller }) => caller as Caller,
  });
};
