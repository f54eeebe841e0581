import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyRequest } from "fastify";
import { isLoopback } from "../platform/loopback.js";
import type { Role } from "../platform/operations/roles.js";
import { whyForbidden } from "../platform/operations/roles.js";
import type { Problem } from "./problem.js";

/** The least role that may use a route. */
type Access = Role | "anyone";

export type Caller = { name: string; role: Role };
export type NamedKey = Caller & { key: string };

/** `apiKey` and `adminKey` have their roles for names. */
export type AccessKeys = {
  apiKey?: string | undefined;
  adminKey?: string | undefined;
  keys?: readonly NamedKey[] | undefined;
};

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
    /** Whether it changes anything. By default every method but GET and HEAD does. */
    writes?: boolean;
  }
  interface FastifyRequest {
    /** Set once its key has been accepted. */
    caller?: Caller | undefined;
  }
}

const LOCAL_CALLER: Caller = { name: "admin", role: "admin" };
const NOT_LOCAL: Problem = {
  code: "forbidden",
  message:
    "With no key set, only local programs may call this service, in HTTP/1.1 and through no proxy. Set STOCKGATE_KEYS to serve others.",
};
const PROXY_HEADER = /^(via|forwarded|x-(original-)?forwarded(-.+)?|x-envoy-.+|.+-(real|client|connecting)-ip)$/;

/** Digests have one length, which a constant-time comparison needs. */
function digest(key: string): Buffer {
  return hash("sha256", key, "buffer");
}

/** Returns the check for each request: null lets it in. */
export function createAccessCheck({
  apiKey,
  adminKey,
  keys = [],
}: AccessKeys): (request: FastifyRequest) => Problem | null {
  const unnamed = [
    { name: "admin", role: "admin", key: adminKey },
    { name: "shop", role: "shop", key: apiKey },
  ] as const;
  const known = [...unnamed, ...keys].flatMap(({ key, ...caller }) => (key ? { caller, digest: digest(key) } : []));
  return (request) => {
    const { config } = request.routeOptions;
    // The matched route decides, not the URL's spelling, and a route that forgets to say is closed.
    const access = config.access ?? (request.is404 ? accessToUnknown(request.url) : "admin");
    if (access === "anyone") return null;
    if (known.length === 0) {
      request.caller = LOCAL_CALLER;
      return isForwarded(request) || isFromOtherSite(request) ? NOT_LOCAL : null;
    }

    const offered = digest(/^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "");
    request.caller = known.find((each) => timingSafeEqual(offered, each.digest))?.caller;
    if (!request.caller) return { code: "unauthorized", message: "Send a valid key as Authorization: Bearer <key>." };
    return refusalFor(request, access, config.writes ?? (request.method !== "GET" && request.method !== "HEAD"));
  };
}

/** For a request whose key has been accepted. */
export function refusalFor(
  { caller }: FastifyRequest,
  needed: Role,
  writes: boolean,
): { code: "forbidden"; message: string } | null {
  const message = whyForbidden((caller as Caller).role, needed, writes);
  return message === null ? null : { code: "forbidden", message };
}

function accessToUnknown(url: string): Access {
  return url.startsWith("/v1") ? "shop" : "anyone";
}

/** With no key, being on this machine is the credential, and a proxy would lend it to everybody. */
function isForwarded({ headers, raw }: FastifyRequest): boolean {
  // As it comes, nginx adds no header, but it forwards in HTTP/1.0.
  return raw.httpVersion === "1.0" || Object.keys(headers).some((name) => PROXY_HEADER.test(name));
}

/** A browser would lend it to any page that it has open. */
function isFromOtherSite({ headers, hostname, protocol }: FastifyRequest): boolean {
  const site = headers["sec-fetch-site"];
  return (
    // A site that points its own name at 127.0.0.1 looks same-origin to the browser, but its name is in Host.
    !isLoopback(hostname) ||
    (headers.origin !== undefined && headers.origin !== `${protocol}://${headers.host}`) ||
    (site !== undefined && site !== "same-origin" && site !== "none")
  );
}
