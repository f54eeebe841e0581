const TIMEOUT_MS = 10_000;

/** `status` is 0 if no answer came, and `code` is null unless the answer was Stockgate's own. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly code: string | null,
    message: string,
  ) {
    super(message);
  }
}

export type Request = { method?: string; path: string; body?: object; idempotencyKey?: string; cache?: RequestCache };

/** Kept here only: not in a URL, a cookie or the browser's storage. */
let key = "";

let onKeyRefused = (): void => {};
let lastReplyAt: string | null = null;

/** Has one listener, which hears of any request that the key no longer opens. */
export function whenKeyIsRefused(listener: () => void): void {
  onKeyRefused = listener;
}

/** A moment that has just passed at the gateway. The browser's clock may be minutes ahead. */
export const justNow = (): string => new Date(lastReplyAt ?? Date.now()).toISOString();

export function setKey(typed: string): void {
  // A header cannot carry anything else, and the browser's refusal would read as an outage.
  key = /^[ -\xff]*$/.test(typed) ? typed.trim() : "";
}

/** Paths are relative, so that the console also works under a proxy's prefix. */
export async function send<Reply>({ method = "GET", path, body, idempotencyKey, cache }: Request): Promise<Reply> {
  const { status, reply } = await fetch(path, {
    method,
    headers: {
      "content-type": "application/json",
      authorization: `Bearer ${key}`,
      ...(idempotencyKey && { "idempotency-key": idempotencyKey }),
    },
    body: JSON.stringify(body),
    cache: cache ?? "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then(async (response) => {
      lastReplyAt = response.headers.get("date");
      return { status: response.status, reply: await response.json() };
    })
    .catch(() => ({ status: 0, reply: null }));
  if (status >= 200 && status < 300) return reply;
  if (status === 401) onKeyRefused();
  const seats = Array.isArray(reply?.units) ? ` They are ${reply.units.map(JSON.stringify).join(", ")}.` : "";
  throw new Problem(status, reply?.code ?? null, (reply?.detail ?? "The gateway did not answer.") + seats);
}

/** A template whose values stay text, whatever characters they have. */
export function url(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export type Query = Record<string, string | number | null | undefined>;

/** Leaves out the values that are missing or empty. */
export function withQuery(path: string, query: Query): string {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? url`${name}=${value}` : []));
  return pairs.length > 0 ? `${path}?${pairs.join("&")}` : path;
}

export const get = <Reply>(path: string, query: Query = {}): Promise<Reply> => send({ path: withQuery(path, query) });

/** Null for what does not exist. */
export function find<Reply>(path: string): Promise<Reply | null> {
  return get<Reply>(path).catch((problem: Problem) =>
    problem.code?.startsWith("unknown_") ? null : Promise.reject(problem),
  );
}
