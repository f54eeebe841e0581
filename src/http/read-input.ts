import { errorCodes, type FastifyInstance, type FastifyRequest } from "fastify";
import type { z } from "zod";
import { invalidRequest } from "../ledger/errors.js";
import { parse } from "../ledger/parse.js";
import { refuseCrowdedJson } from "./crowded-json.js";

const utf8 = new TextDecoder("utf-8", { fatal: true });

function parseJson(bytes: Buffer): unknown {
  refuseCrowdedJson(bytes);
  let body: unknown;
  try {
    body = JSON.parse(utf8.decode(bytes));
  } catch {
    throw invalidRequest("body", "must be JSON, in UTF-8");
  }
  if (body === null) throw invalidRequest("body", "must be an object");
  return body;
}

/** JSON only, an empty body of any type counting as `{}`, and checked by the library's own schemas. */
export function readInputStrictly(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser(
    "application/json",
    { parseAs: "buffer" },
    async (_request: FastifyRequest, bytes: Buffer) => (bytes.length === 0 ? {} : parseJson(bytes)),
  );
  app.addContentTypeParser("*", { parseAs: "buffer" }, async (_request: FastifyRequest, bytes: Buffer) => {
    if (bytes.length > 0) throw new errorCodes.FST_ERR_CTP_INVALID_MEDIA_TYPE();
    return {};
  });
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart }) => (input) => {
    try {
      return { value: parse(schema, input ?? {}, httpPart ?? "request") };
    } catch (error) {
      return { error: error as Error };
    }
  });
}
