import { Pool } from "undici";
import type { Gateway } from "../../gateway/gateway.js";
import { codeOf, StockgateError } from "../../ledger/errors.js";
import type { Item } from "../../ledger/item.js";

/** What a rehearsal needs of a gateway, be it in this process or behind a URL. */
export type Stage = Pick<Gateway, "reserve" | "confirm" | "release" | "rehearsals" | "lockWaits" | "close"> & {
  items: Pick<Gateway["items"], "get" | "audit">;
  reservations: Pick<Gateway["reservations"], "get">;
  queues: Pick<Gateway["queues"], "create" | "join" | "entry" | "leave" | "audit">;
  /** For the report, so without any password. */
  target: string;
  /** Runs the job of one queue, where the gateway runs none. Returns the function that stops it. */
  serveQueue?(name: string): () => Promise<void>;
};

export async function figuresOf(stage: Stage, sku: string): Promise<Item> {
  const item = await stage.items.get(sku);
  if (!item) throw new StockgateError("internal", `Somebody has deleted "${sku}".`);
  return item;
}

const REPLY_TIMEOUT_MS = 15_000;
/** Auditing and deleting take time in proportion to the crowd. */
const SLOW_REPLY_TIMEOUT_MS = 600_000;

type Request = { body?: object | null | undefined; idempotencyKey?: string; timeoutMs?: number; via?: Pool };

export function remoteStage(url: URL, adminKey: string | undefined, connections: number): Stage {
  const pool = new Pool(url.origin, { connections });
  // Or a buyer whose turn has come would wait in this process behind the polls of all the others.
  const polls = new Pool(url.origin, { connections });
  const root = `${url.pathname.replace(/\/$/, "")}/v1`;
  const common = { "content-type": "application/json", ...(adminKey && { authorization: `Bearer ${adminKey}` }) };

  /** The reply as the library would give it: a success under `name`, or whole without one. */
  async function send<Result>(route: string, name: string | null, request: Request = {}): Promise<Result> {
    const { body, idempotencyKey, timeoutMs = REPLY_TIMEOUT_MS, via = pool } = request;
    const [method = "", path] = route.split(" ");
    const headers = idempotencyKey ? { ...common, "idempotency-key": idempotencyKey } : common;
    const options = { method, path: root + path, headers, headersTimeout: timeoutMs, bodyTimeout: timeoutMs };
    try {
      const reply = await via.request({ ...options, body: body && JSON.stringify(body) });
      const json = (await reply.body.json()) as { code?: string; detail?: string };
      if (reply.statusCode >= 400) return { ok: false, code: json.code ?? "internal", message: json.detail } as Result;
      return (name ? { ok: true, replayed: "idempotent-replayed" in reply.headers, [name]: json } : json) as Result;
    } catch (error) {
      throw new StockgateError("unavailable", `No gateway answered at ${url.origin} (${codeOf(error) ?? "not JSON"}).`);
    }
  }

  async function read<Result>(route: string, request?: Request): Promise<Result> {
    const result = await send<{ code?: string; message?: string }>(route, null, request);
    if (!result.code) return result as Result;
    const code = result.code === "busy" ? "busy" : "unavailable";
    throw new StockgateError(code, `The gateway answered ${result.code}: ${result.message}`);
  }

  return {
    target: url.origin + url.pathname.replace(/\/$/, ""),
    reserve: ({ idempotencyKey, ...body }) => send("POST /reservations", "reservation", { body, idempotencyKey }),
    confirm: (id, body) => send(`POST /reservations/${id}/confirm`, "reservation", { body }),
    release: (id) => send(`POST /reservations/${id}/release`, "reservation"),
    items: {
      get: (sku) => read(`GET /items/${sku}`),
      audit: (sku) => read(`GET /items/${sku}/audit`, { timeoutMs: SLOW_REPLY_TIMEOUT_MS }),
    },
    reservations: { get: (id) => read(`GET /reservations/${id}`) },
    queues: {
      create: (body) => send("POST /queues", "queue", { body }),
      join: (name, body) => send(`POST /queues/${name}/entries`, "entry", { body }),
      entry: (name, userId) => read(`GET /queues/${name}/entries/${userId}`, { via: polls }),
      leave: (name, userId) => send(`DELETE /queues/${name}/entries/${userId}`, "entry"),
      audit: (name) => read(`GET /queues/${name}/audit`, { timeoutMs: SLOW_REPLY_TIMEOUT_MS }),
    },
    rehearsals: {
      begin: (body) => send("POST /rehearsals", "item", { body, timeoutMs: SLOW_REPLY_TIMEOUT_MS }),
      end: (sku) => send(`DELETE /rehearsals/${sku}`, null, { timeoutMs: SLOW_REPLY_TIMEOUT_MS }),
    },
    lockWaits: () => read("GET /lock-waits"),
    async close() {
      await Promise.all([pool.close(), polls.destroy()]);
    },
  };
}
