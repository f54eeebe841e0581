import { readdir, readFile } from "node:fs/promises";
import { extname, join } from "node:path";
import type { FastifyPluginAsync } from "fastify";

const FOLDER = join(import.meta.dirname, "../../console");
const TYPES: Record<string, string> = {
  ".html": "text/html",
  ".css": "text/css",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
};

/** Nothing from elsewhere, nothing inline, no text turned into markup, and no other site's frame around it. */
const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((directive) => `${directive} 'none'`),
  "require-trusted-types-for 'script'",
].join("; ");

const HEADERS = {
  "content-security-policy": POLICY,
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-cache",
};

/** The page and its files hold no data, and so need no key. All that it shows comes from routes under /v1. */
export const consoleRoutes: FastifyPluginAsync = async (app) => {
  const options = { config: { access: "anyone" }, schema: { hide: true } } as const;
  for (const name of await readdir(FOLDER)) {
    if (!(extname(name) in TYPES)) continue;
    const [content, type] = [await readFile(join(FOLDER, name)), `${TYPES[extname(name)]}; charset=utf-8`];
    const url = name === "index.html" ? "/console" : `/console/${name}`;
    app.get(url, options, (_request, reply) => reply.headers(HEADERS).type(type).send(content));
  }
  app.get("/", options, (_request, reply) => reply.redirect("console"));
  app.get("/console/", options, (_request, reply) => reply.redirect("../console"));
};
