import { z } from "zod";
import { parse } from "../ledger/parse.js";
import { fields, text, wholeNumber } from "../ledger/values.js";
import type { CallRules } from "../platform/operations/wire.js";
import { Batches } from "./batches.js";
import { CALLS } from "./calls.js";
import { callUntilAnswered } from "./retry.js";
import type { Client } from "./types.js";

export { StockgateError } from "../ledger/errors.js";
export type { Client, ClientError } from "./types.js";

const DEFAULT_DEADLINE_MS = 30_000;

export type ClientOptions = {
  /** Where `stockgate serve` listens, such as `https://stock.example.com`. */
  url: string;
  /** A bearer key, unless the service has none. */
  key?: string | null | undefined;
  /** How long a call is tried again before it gives up. Default 30,000. */
  deadlineMs?: number | null | undefined;
};

const URL_RULE = "must be an http:// or https:// URL with no user, password or query";

const clientOptions = fields({
  url: z.url({ protocol: /^https?$/, error: URL_RULE }).regex(/^[^@?#]*$/, URL_RULE),
  key: text(/^[!-~]+$/, "printable ASCII with no space").nullish(),
  deadlineMs: wholeNumber(1, 3_600_000).nullish(),
});

/** The library's calls, over HTTP. Calls that are made at the same time travel together. */
export function createClient(options: ClientOptions): Client {
  const { url, key, deadlineMs } = parse(clientOptions, options, "options");
  const batches = new Batches(`${url.replace(/\/+$/, "")}/v1/batch`, key ?? null);
  const client: Record<string, unknown> = {};
  for (const [call, rules] of Object.entries<CallRules>(CALLS)) {
    const method = (...args: unknown[]): Promise<unknown> =>
      callUntilAnswered(batches, call, rules, args, deadlineMs ?? DEFAULT_DEADLINE_MS);
    const [group, name] = call.split(".") as [string, string?];
    client[group] = name ? { ...Object(client[group]), [name]: method } : method;
  }
  return client as Client;
}
