import type { CallRules } from "../platform/operations/wire.js";
import { Batches } from "./batches.js";
import { CALLS } from "./calls.js";
import { type ClientOptions, checkOptions } from "./options.js";
import { callUntilAnswered } from "./retry.js";
import type { Client } from "./types.js";

export { StockgateError } from "../ledger/errors.js";
export type { ClientOptions } from "./options.js";
export type { Client, ClientError } from "./types.js";

/** The library's calls, over HTTP. Calls that are made at the same time travel together. */
export function createClient(options: ClientOptions): Client {
  const { url, key, deadlineMs } = checkOptions(options);
  const batches = new Batches(`${url.replace(/\/+$/, "")}/v1/batch`, key);
  const client: Record<string, unknown> = {};
  for (const [call, rules] of Object.entries<CallRules>(CALLS)) {
    const method = (...args: unknown[]): Promise<unknown> => callUntilAnswered(batches, call, rules, args, deadlineMs);
    const [group, name] = call.split(".") as [string, string?];
    client[group] = name ? { ...Object(client[group]), [name]: method } : method;
  }
  return client as Client;
}
