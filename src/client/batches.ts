import { type Dispatcher, request } from "undici";
import type { ErrorCode } from "../domain/errors.js";
import { type BatchAnswer, MAX_BATCH_CALLS } from "../domain/remote-calls.js";

/** Within the service's limit for a body, even at three bytes for each character. */
const MAX_BATCH_CHARACTERS = 300_000;
/** Besides the service's own, these come from a load balancer or a proxy. */
const PASSING_STATUSES = [408, 429, 502, 503, 504];

/** What came of sending one call once. */
export type Attempt = BatchAnswer & { retryAfterMs?: number };

type Waiting = { json: string; giveUpAt: number; settle(attempt: Attempt): void };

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
    if (this.waiting.length === 0) setImmediate(() => this.flush());
    this.characters += json.length;
    return new Promise((settle) => this.waiting.push({ json, giveUpAt, settle }));
  }

  private flush(): void {
    const batch = this.waiting.splice(0);
    this.characters = 0;
    if (batch.length === 0) return;
    void this.post(batch)
      .catch(failureOf)
      // Those that have been answered take no notice.
      .then((failure) => batch.map(({ settle }) => settle(failure)));
  }

  /** Returns what to tell the calls that got no line of their own. */
  private async post(batch: readonly Waiting[]): Promise<Attempt> {
    const leftMs = Math.min(...batch.map(({ giveUpAt }) => giveUpAt)) - performance.now();
    const reply = await request(this.url, {
      method: "POST",
      headers: { "content-type": "application/json", ...(this.key && { authorization: `Bearer ${this.key}` }) },
      body: `{"calls":[${batch.map(({ json }) => json).join()}]}`,
      signal: AbortSignal.timeout(Math.max(1, Math.ceil(leftMs))),
      // The signal is the only time limit, since some calls rightly take minutes.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
    if (reply.statusCode !== 200) return refusalOfAll(reply);
    const decoder = new TextDecoder();
    let rest = "";
    for await (const bytes of reply.body) {
      const lines = (rest + decoder.decode(bytes, { stream: true })).split("\n");
      rest = lines.pop() as string;
      for (const line of lines) {
        const answer: BatchAnswer = JSON.parse(line);
        batch[answer.index]?.settle(answer);
      }
    }
    return failed("outcome_unknown", "The service's reply ended early.");
  }
}

function failed(code: ErrorCode, message: string, field?: string): Attempt {
  return { index: 0, error: { code, message, field } };
}

function failureOf(error: unknown): Attempt {
  const { syscall, code, name } = Object(error);
  return syscall === "connect" || syscall === "getaddrinfo" || code === "ECONNREFUSED"
    ? failed("unavailable", `The service cannot be reached (${code}).`)
    : failed("outcome_unknown", `The service did not answer (${typeof code === "string" ? code : name}).`);
}

async function refusalOfAll({ statusCode: status, headers, body }: Dispatcher.ResponseData): Promise<Attempt> {
  const { code, detail, field } = Object(await body.json().catch(() => null));
  const wait = `${headers["retry-after"] ?? ""}`;
  const retryAfterMs = (/^\d+$/.test(wait) ? Number(wait) * 1000 : Date.parse(wait) - Date.now()) || 0;
  const message = detail ?? `The service, or a proxy before it, answered with status ${status}.`;
  if (!PASSING_STATUSES.includes(status)) {
    return failed(status === 404 || !detail ? "invalid_request" : code, message, status === 404 ? "url" : field);
  }
  const passing = [502, 504].includes(status) ? "outcome_unknown" : "unavailable";
  return { ...failed(code === "busy" ? code : passing, message), retryAfterMs };
}
