import { type BatchAnswer, MAX_BATCH_CALLS, type RemoteErrorCode } from "../platform/operations/wire.js";

/** Within the service's limit for a body, even at three bytes for each character. */
const MAX_BATCH_CHARACTERS = 300_000;
/** With these a proxy turns a request away. After any other status of its own, it may have forwarded it. */
const TURNED_AWAY = [301, 302, 303, 307, 308, 400, 401, 403, 404, 405, 407, 410, 411, 413, 414, 415, 421, 426, 431];
const OWN_REFUSALS = ["invalid_request", "unauthorized", "forbidden", "busy"];

/** What came of sending one call once. */
export type Attempt = BatchAnswer & { retryAfterMs?: number; isForWholeBatch?: true };

type Waiting = { json: string; giveUpAt: number; settle(attempt: Attempt): void };

/**
 * An edge runtime ends a request's I/O with that request, so a batch must not wait for the calls of another. No other
 * request runs before a microtask does. workerd may have Node's globals too, so it is known by its name.
 */
function afterGathering(send: () => void): void {
  const isWorkerd = Object(globalThis).navigator?.userAgent === "Cloudflare-Workers";
  if (isWorkerd || typeof setImmediate !== "function") queueMicrotask(send);
  else setImmediate(send);
}

/** Gathers the calls of one turn of the event loop into requests to `/v1/batch`. */
export class Batches {
  private readonly waiting: Waiting[] = [];
  private characters = 0;

  constructor(
    private readonly url: string,
    private readonly key: string | null,
  ) {}

  /** It never rejects. A call that gets no answer by `giveUpAt` is `outcome_unknown`. */
  send(json: string, giveUpAt: number): Promise<Attempt> {
    if (this.waiting.length === MAX_BATCH_CALLS || this.characters + json.length > MAX_BATCH_CHARACTERS) this.flush();
    if (this.waiting.length === 0) afterGathering(() => this.flush());
    this.characters += json.length;
    return new Promise((resolve) => {
      const timer = setTimeout(() => settle(TOO_LATE), msUntil(giveUpAt));
      function settle(attempt: Attempt): void {
        clearTimeout(timer);
        resolve(attempt);
      }
      this.waiting.push({ json, giveUpAt, settle });
    });
  }

  private flush(): void {
    const batch = this.waiting.splice(0);
    this.characters = 0;
    if (batch.length === 0) return;
    // Each call gives up by itself, so the request lasts as long as the most patient.
    const ending = new AbortController();
    const timer = setTimeout(() => ending.abort(), msUntil(Math.max(...batch.map(({ giveUpAt }) => giveUpAt))));
    void this.post(batch, ending.signal)
      .catch(failureOf)
      .finally(() => clearTimeout(timer))
      // Those that have been answered take no notice.
      .then((failure) => batch.map(({ settle }) => settle(failure)));
  }

  /** Returns what to tell the calls that got no line of their own. */
  private async post(batch: readonly Waiting[], signal: AbortSignal): Promise<Attempt> {
    const reply = await fetch(this.url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        // A proxy that compresses would hold early answers back.
        "accept-encoding": "identity",
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      body: `{"calls":[${batch.map(({ json }) => json).join()}]}`,
      signal,
      redirect: "manual",
    });
    if (reply.status !== 200 || !reply.body) return refusalOfAll(reply);
    const decoder = new TextDecoder();
    let rest = "";
    for await (const bytes of reply.body) {
      const lines = (rest + decoder.decode(bytes, { stream: true })).split("\n");
      rest = lines.pop() as string;
      for (const line of lines) {
        const answer: BatchAnswer = JSON.parse(line);
        if ("result" in answer || answer.error) batch[answer.index]?.settle(answer);
      }
    }
    return failed("outcome_unknown", "The service's reply ended early.");
  }
}

function failed(code: RemoteErrorCode, message: string, field?: string): Attempt {
  return { index: 0, error: { code, message, field }, isForWholeBatch: true };
}

const TOO_LATE = failed("outcome_unknown", "The service did not answer in time.");

function msUntil(time: number): number {
  return Math.max(1, Math.ceil(time - performance.now()));
}

function failureOf(error: unknown): Attempt {
  // Only Node says why. Elsewhere nothing shows that the request was never sent.
  const { syscall, code, name, message } = Object(Object(error).cause ?? error);
  if (message === "bad port")
    return failed("invalid_request", "url has a port that fetch refuses. Use another.", "url");
  return syscall === "connect" || syscall === "getaddrinfo" || code === "ECONNREFUSED"
    ? failed("unavailable", `The service cannot be reached (${code}).`)
    : failed("outcome_unknown", `The service did not answer (${typeof code === "string" ? code : name}).`);
}

async function refusalOfAll(reply: Response): Promise<Attempt> {
  const { status, headers } = reply;
  const { type, code, detail, field } = Object(await reply.json().catch(() => null));
  const wait = headers.get("retry-after") ?? "";
  const retryAfterMs = (/^\d+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now()) || 0;
  // A proxy may answer in JSON too. The service refuses a whole batch only before it has begun any call.
  const isOwn = type === "about:blank" && OWN_REFUSALS.includes(code);
  const message = isOwn ? detail : `The service, or a proxy before it, answered with status ${status}.`;
  if (status === 429 || (isOwn && status === 408)) return { ...failed("unavailable", message), retryAfterMs };
  if (isOwn) return { ...failed(code, message, field), retryAfterMs };
  if (TURNED_AWAY.includes(status)) return failed("invalid_request", message, status === 404 ? "url" : undefined);
  return { ...failed("outcome_unknown", message), retryAfterMs };
}
