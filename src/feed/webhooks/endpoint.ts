import { createHmac } from "node:crypto";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import type { WebhookSettings } from "../../domain/consumers.js";
import { codeOf } from "../../domain/errors.js";
import type { TypedEvent } from "../../domain/events.js";

const DEFAULT_TIMEOUT_MS = 15_000;
const MAX_REPLY_BYTES = 16_384;
const MAX_RETRY_AFTER_MS = 3_600_000;
/** Under the 5 s after which many servers close an idle connection. */
const KEEP_ALIVE_MS = 4000;
/** These speak of the endpoint, and not of the event. */
const AWAY_STATUSES = [408, 429, 502, 503, 504];

/** `reason` holds nothing of the URL, the secret or the reply's text. */
export type Failure = { reason: string; isRefusal: boolean; retryAfterMs: number };

function retryAfterMsOf(header = ""): number {
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : 0;
}

function failureOf({ statusCode = 0, headers }: IncomingMessage): Failure | null {
  if (statusCode >= 200 && statusCode < 300) return null;
  return {
    reason: `The endpoint answered ${statusCode}.`,
    isRefusal: !AWAY_STATUSES.includes(statusCode),
    retryAfterMs: retryAfterMsOf(headers["retry-after"]),
  };
}

/** Sends events as Standard Webhooks. Node's client follows no redirect, and sends a URL's credentials as Basic. */
export class Endpoint {
  private readonly url: URL;
  private readonly keys: Buffer[];
  private readonly timeoutMs: number;
  private readonly client: typeof http | typeof https;
  private readonly agent: http.Agent;

  constructor(
    { url, secret, timeoutMs }: WebhookSettings,
    /** Keeps the ids of several databases apart at one receiver. */
    private readonly installationId: string,
  ) {
    this.url = new URL(url);
    this.keys = [secret].flat().map((each) => Buffer.from(each.replace(/^whsec_/, ""), "base64"));
    this.timeoutMs = timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.client = this.url.protocol === "https:" ? https : http;
    this.agent = new this.client.Agent({ keepAlive: true, timeout: KEEP_ALIVE_MS });
  }

  /** Null if the endpoint accepted the event. */
  send(event: TypedEvent): Promise<Failure | null> {
    const body = JSON.stringify({ ...event, timestamp: event.at });
    const request = this.client.request(this.url, {
      method: "POST",
      agent: this.agent,
      headers: this.headersOf(event, body),
    });
    let outcome: Failure | null | undefined;
    const fail = (reason: string): void => {
      if (outcome === undefined) outcome = { reason, isRefusal: false, retryAfterMs: 0 };
      request.destroy();
    };
    const timer = setTimeout(fail, this.timeoutMs, `The endpoint did not answer in ${this.timeoutMs} ms.`);
    request.on("error", (error) => fail(`The request failed (${codeOf(error) ?? "no code"}).`));
    request.on("response", (reply) => {
      outcome = failureOf(reply);
      // The reply is read only so that its connection can be used again.
      let bytes = 0;
      reply.on("data", (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes > MAX_REPLY_BYTES) request.destroy();
      });
    });
    return new Promise((resolve) => {
      request.on("close", () => {
        clearTimeout(timer);
        resolve(
          outcome === undefined ? { reason: "The endpoint hung up.", isRefusal: false, retryAfterMs: 0 } : outcome,
        );
      });
      request.end(body);
    });
  }

  /** Cuts off the requests under way. Later ones connect again. */
  disconnect(): void {
    this.agent.destroy();
  }

  private headersOf(event: TypedEvent, body: string): Record<string, string> {
    const id = `evt_${this.installationId}_${event.id}`;
    const timestamp = String(Math.floor(Date.now() / 1000));
    const sign = (key: Buffer): string =>
      createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
    return {
      "content-type": "application/json",
      "user-agent": "stockgate",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      "webhook-signature": this.keys.map((key) => `v1,${sign(key)}`).join(" "),
    };
  }
}
