import { hash, timingSafeEqual } from "node:crypto";
import type { FastifyRequest } from "fastify";
import { isLoopback } from "../domain/loopback.js";
import type { Problem } from "./problem.js";

export type AccessKeys = { apiKey?: string | undefined; adminKey?: string | undefined };

/** Who may call a route. */
export type Access = "anyone" | "shop" | "admin";

declare module "fastify" {
  interface FastifyContextConfig {
    access?: Access;
  }
}

/** Digests have one length, which a constant-time comparison needs. */
function digest(key: string): Buffer {
  return hash("sha256", key, "buffer");
}

/** Returns the check for each request: null lets it in. */
export function createAccessCheck({ apiKey, adminKey }: AccessKeys): (request: FastifyRequest) => Problem | null {
  const shop = apiKey ? digest(apiKey) : null;
  const admin = adminKey ? digest(adminKey) : null;
  return (request) => {
    // The matched route decides, not the URL's spelling, and a route that forgets to say is closed.
    const access = request.routeOptions.config.access ?? (request.is404 ? accessToUnknown(request.url) : "admin");
    if (access === "anyone") return null;
    if (!shop && !admin) return refuseOtherSites(request);

    const offered = digest(/^Bearer +(.+)$/i.exec(request.headers.authorization ?? "")?.[1] ?? "");
    if (admin && timingSafeEqual(offered, admin)) return null;
    if (shop && timingSafeEqual(offered, shop)) {
      return access === "shop" ? null : { code: "forbidden", message: "This route needs the admin key." };
    }
    return { code: "unauthorized", message: "Send a valid key as Authorization: Bearer <key>." };
  };
}

function accessToUnknown(url: string): Access {
  return url.startsWith("/v1") ? "shop" : "anyone";
}

/** With no key, being on this machine is the credential, and a browser would lend it to any page it has open. */
function refuseOtherSites({ headers, hostname, protocol }: FastifyRequest): Problem | null {
  const site = headers["sec-fetch-site"];
  const fromOtherSite =
    // A site that points its own name at 127.0.0.1 looks same-origin to the browser, but its name is in Host.
    !isLoopback(hostname) ||
    (headers.origin !== undefined && headers.origin !== `${protocol}://${headers.host}`) ||
    (site !== undefined && site !== "same-origin" && site !== "none");
  if (!fromOtherSite) return null;
  const advice = "Set STOCKGATE_API_KEY and STOCKGATE_ADMIN_KEY to serve others.";
  return { code: "forbidden", message: `With no key set, only local programs may call this service. ${advice}` };
}
