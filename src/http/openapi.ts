import swagger from "@fastify/swagger";
import type { FastifyInstance } from "fastify";
import { jsonSchemaTransform, jsonSchemaTransformObject } from "fastify-type-provider-zod";
import { describeServerReplies, REQUEST_ID_COMPONENTS, type Replies } from "./describe-replies.js";

type Operation = Replies & {
  requestBody?: { required: boolean; content: Record<string, { schema: { required?: string[] } }> };
};
type Document = { paths: Record<string, Record<string, Operation>>; components: { schemas: Record<string, object> } };

/** Builds the OpenAPI document from the schemas of the routes that are added after it. */
export async function collectOpenApi(app: FastifyInstance, version: string): Promise<void> {
  await app.register(swagger, {
    openapi: {
      openapi: "3.1.0",
      info: { title: "Stockgate", version },
      components: { securitySchemes: { key: { type: "http", scheme: "bearer" } } },
      security: [{ key: [] }],
    },
    transform: jsonSchemaTransform,
    transformObject: (draft) => {
      const document = jsonSchemaTransformObject(draft);
      tidy(document as Document);
      return document;
    },
  });
}

function tidy({ paths, components }: Document): void {
  // The generator adds an input twin of each named schema, and ours are only ever replies.
  for (const name of Object.keys(components.schemas)) if (name.endsWith("Input")) delete components.schemas[name];
  Object.assign(components, REQUEST_ID_COMPONENTS);
  for (const [method, operation] of Object.values(paths).flatMap((methods) => Object.entries(methods))) {
    const { requestBody } = operation;
    // It also calls every body required, but an empty one counts as {}.
    if (requestBody) requestBody.required = requestBody.content["application/json"]?.schema.required !== undefined;
    describeServerReplies(method, operation);
  }
}
