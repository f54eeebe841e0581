import { hash } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { type Dispatcher, EnvHttpProxyAgent, Pool, request } from "undici";
import { codeOf, invalidRequest } from "../../../ledger/errors.js";
import type { TypedEvent } from "../../../ledger/events.js";
import type { WebhookSettings } from "../consumers.js";

const DEFAULT_TIMEOUT_MS = 15_000;
const MAX_REPLY_BYTES = 16_384;
const MAX_RETRY_AFTER_MS = 3_600_000;
/** These speak of the endpoint, and not of the event. */
const AWAY_STATUSES = [408, 410, 429, 502, 503, 504];

/** `reason` holds nothing of the URL, the secret or the reply's text. */
export type Failure = { reason: string; status: number | null; isRefusal: boolean; retryAfterMs: number };

function retryAfterMsOf(header: string): number {
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return ms > 0 ? Math.min(ms, MAX_RETRY_AFTER_MS) : 0;
}

function failureOf({ statusCode, headers }: Dispatcher.ResponseData): Failure | null {
  if (statusCode >= 200 && statusCode < 300) return null;
  return {
    reason: `The endpoint answered ${statusCode}.`,
    status: statusCode,
    isRefusal: !AWAY_STATUSES.includes(statusCode),
    retryAfterMs: retryAfterMsOf(String(headers["retry-after"])),
  };
}

function authorizationOf({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64")}`;
}

/** A request's signal takes effect only once it is connected, so each step before that has a time limit of its own. */
function openAgent(timeoutMs: number): Dispatcher {
  try {
    return new EnvHttpProxyAgent({
      connectTimeout: timeoutMs,
      headersTimeout: 0,
      clientFactory: (proxy, options) => new Pool(proxy, { ...options, headersTimeout: timeoutMs }),
      // Many proxies tunnel only to port 443. An https:// URL is tunnelled in any case.
      proxyTunnel: false,
    });
  } catch {
    // The error would show the proxy's password.
    throw invalidRequest("webhooks", "need HTTPS_PROXY and HTTP_PROXY to be unset, or URLs such as http://proxy:3128");
  }
}

/** Sends events as Standard Webhooks, and follows no redirect. */
export class Endpoint {
  private readonly url: URL;
  private readonly signers: Webhook[];
  private readonly timeoutMs: number;
  private agent: Dispatcher;

  constructor(
    { url, secret, timeoutMs }: WebhookSettings,
    /** Keeps the ids of several databases apart at one receiver. */
    private readonly installationId: string,
  ) {
    this.url = new URL(url);
    this.signers = [secret].flat().map((each) => new Webhook(each));
    this.timeoutMs = timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.agent = openAgent(this.timeoutMs);
  }

  /** Null if the endpoint accepted the event. */
  async send(event: TypedEvent): Promise<Failure | null> {
    const body = JSON.stringify({ ...event, timestamp: event.at });
    const signal = AbortSignal.timeout(this.timeoutMs);
    try {
      const headers = this.headersOf(event, body);
      const reply = await request(this.url, { method: "POST", dispatcher: this.agent, headers, body, signal });
      // The reply is read only so that its connection can be used again.
      await reply.body.dump({ limit: MAX_REPLY_BYTES });
      return failureOf(reply);
    } catch (error) {
      const reason = signal.aborted
        ? `The endpoint did not answer in ${this.timeoutMs} ms.`
        : `The request failed (${codeOf(error) ?? "no code"}).`;
      return { reason, status: null, isRefusal: false, retryAfterMs: 0 };
    }
  }

  /** Cuts off the requests under way. Later ones connect again. */
  disconnect(): void {
    void this.agent.destroy();
    this.agent = openAgent(this.timeoutMs);
  }

  /** A restored database gives its positions out again, so the id also has what neither a retry nor an erasure changes. */
  private idOf({ id, at, type, reservationId, sku }: TypedEvent): string {
    const digest = hash("sha256", JSON.stringify([at, type, reservationId, sku])).slice(0, 16);
    return `evt_${this.installationId}_${id}_${digest}`;
  }

  private headersOf(event: TypedEvent, body: string): Record<string, string | undefined> {
    const [id, now] = [this.idOf(event), new Date()];
    return {
      authorization: authorizationOf(this.url),
      "content-type": "application/json",
      "user-agent": "stockgate",
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": this.signers.map((signer) => signer.sign(id, now, body)).join(" "),
    };
  }
}
