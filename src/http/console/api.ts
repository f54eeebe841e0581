const TIMEOUT_MS = 10_000;

/** `status` is 0 if no answer came. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Kept here only: not in a URL, a cookie or the browser's storage. */
let adminKey = "";

export function useKey(key: string): void {
  adminKey = key;
}

/** Paths are relative, so that the console also works under a proxy's prefix. */
export async function call<Reply>(method: string, path: string, body?: object, headers = {}): Promise<Reply> {
  const { status, reply } = await fetch(`v1/${path}`, {
    method,
    headers: { "content-type": "application/json", authorization: `Bearer ${adminKey}`, ...headers },
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then(async (response) => ({ status: response.status, reply: await response.json() }))
    .catch(() => ({ status: 0, reply: { detail: "The gateway did not answer." } }));
  if (status !== 200) throw new Problem(status, reply.detail);
  return reply;
}

export function itemPath(sku: string): string {
  return `items/${encodeURIComponent(sku)}`;
}
