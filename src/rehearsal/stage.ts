import { Pool } from "undici";
import { codeOf, StockgateError } from "../domain/errors.js";
import type { Gateway } from "../gateway/gateway.js";

/** What a rehearsal needs of a gateway, be it in this process or behind a URL. */
export type Stage = Pick<Gateway, "reserve" | "confirm" | "release" | "rehearsals" | "lockWaits" | "close"> & {
  items: Pick<Gateway["items"], "get" | "audit">;
};

const REPLY_TIMEOUT_MS = 15_000;
/** Auditing and deleting take time in proportion to the crowd. */
const SLOW_REPLY_TIMEOUT_MS = 600_000;

type Request = { body?: object | null | undefined; idempotencyKey?: string; timeoutMs?: number };

export function remoteStage(url: URL, adminKey: string | undefined, connections: number): Stage {
  const pool = new Pool(url.origin, { connections });
  const root = `${url.pathname.replace(/\/$/, "")}/v1`;
  const common = { "content-type": "application/json", ...(adminKey && { authorization: `Bearer ${adminKey}` }) };

  /** The reply as the library would give it: a success under `name`, or whole without one. */
  async function send<Result>(route: string, name: string | null, request: Request = {}): Promise<Result> {
    const { body, idempotencyKey, timeoutMs = REPLY_TIMEOUT_MS } = request;
    const [method = "", path] = route.split(" ");
    const headers = idempotencyKey ? { ...common, "idempotency-key": idempotencyKey } : common;
    const options = { method, path: root + path, headers, headersTimeout: timeoutMs, bodyTimeout: timeoutMs };
    try {
      const reply = await pool.request({ ...options, body: body && JSON.stringify(body) });
      const json = (await reply.body.json()) as { code?: string; detail?: string };
      if (reply.statusCode >= 400) return { ok: false, code: json.code ?? "internal", message: json.detail } as Result;
      return (name ? { ok: true, replayed: "idempotent-replayed" in reply.headers, [name]: json } : json) as Result;
    } catch (error) {
      throw new StockgateError("unavailable", `No gateway answered at ${url.origin} (${codeOf(error) ?? "not JSON"}).`);
    }
  }

  async function read<Result>(route: string, timeoutMs?: number): Promise<Result> {
    const result = await send<{ code?: string; message?: string }>(route, null, { timeoutMs });
    if (result.code) throw new StockgateError("unavailable", `The gateway answered ${result.code}: ${result.message}`);
    return result as Result;
  }

  return {
    reserve: ({ idempotencyKey, ...body }) => send("POST /reservations", "reservation", { body, idempotencyKey }),
    confirm: (id, body) => send(`POST /reservations/${id}/confirm`, "reservation", { body }),
    release: (id) => send(`POST /reservations/${id}/release`, "reservation"),
    items: {
      get: (sku) => read(`GET /items/${sku}`),
      audit: (sku) => read(`GET /items/${sku}/audit`, SLOW_REPLY_TIMEOUT_MS),
    },
    rehearsals: {
      begin: (body) => send("POST /rehearsals", "item", { body, timeoutMs: SLOW_REPLY_TIMEOUT_MS }),
      end: (sku) => send(`DELETE /rehearsals/${sku}`, null, { timeoutMs: SLOW_REPLY_TIMEOUT_MS }),
    },
    lockWaits: () => read("GET /lock-waits"),
    close: () => pool.close(),
  };
}
