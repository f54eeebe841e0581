import { invalidRequest } from "../ledger/errors.js";

const MAX_DEADLINE_MS = 3_600_000;
const DEFAULT_DEADLINE_MS = 30_000;

export type ClientOptions = {
  /** Where `stockgate serve` listens, such as `https://stock.example.com`. */
  url: string;
  /** A bearer key, unless the service has none. */
  key?: string | null | undefined;
  /** How long a call is tried again before it gives up. Default 30,000. */
  deadlineMs?: number | null | undefined;
};

/** By hand, since Zod is several times the size of the client. */
export function checkOptions(options: ClientOptions): { url: string; key: string | null; deadlineMs: number } {
  if (typeof options !== "object" || options === null) throw invalidRequest("options", "must be an object");
  const { url, key = null, deadlineMs: given, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw invalidRequest(unknown, "is not a known field");
  if (typeof url !== "string" || !/^https?:\/\/[^@?#]+$/i.test(url.trim()) || !URL.canParse(url))
    throw invalidRequest("url", "must be an http:// or https:// URL with no user, password or query");
  if (key !== null && (typeof key !== "string" || !/^[!-~]+$/.test(key)))
    throw invalidRequest("key", "must be printable ASCII with no space");
  const deadlineMs = given ?? DEFAULT_DEADLINE_MS;
  if (!Number.isInteger(deadlineMs) || deadlineMs < 1 || deadlineMs > MAX_DEADLINE_MS)
    throw invalidRequest("deadlineMs", `must be a whole number from 1 to ${MAX_DEADLINE_MS.toLocaleString("en-US")}`);
  return { url: url.trim(), key, deadlineMs };
}
