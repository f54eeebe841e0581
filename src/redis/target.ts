import { Redis, type RedisOptions } from "ioredis";
import { invalidRequest } from "../domain/errors.js";

/** A `redis://` or `rediss://` URL, or ioredis's options. */
export type RedisTarget = string | RedisOptions;

const URL_RULE =
  "must be a URL like redis://:password@host:6379/0, with special characters in the password percent-encoded";
const MAX_RECONNECT_DELAY_MS = 500;

export function checkRedisTarget(target: RedisTarget): void {
  if (typeof target !== "string") return;
  try {
    const { protocol, hostname, pathname, username, password } = new URL(target);
    decodeURIComponent(username + password);
    if (/^rediss?:$/.test(protocol) && hostname !== "" && /^(\/\d*)?$/.test(pathname)) return;
  } catch {
    // The parser's error quotes the URL, password included, so it goes no further.
  }
  throw invalidRequest("redis", URL_RULE);
}

/** A client that reconnects for ever. Its errors reach the caller through its commands. */
export function openClient(target: RedisTarget, purpose: RedisOptions): Redis {
  const ours: RedisOptions = {
    retryStrategy: (attempt) => Math.min(attempt * 50, MAX_RECONNECT_DELAY_MS),
    connectTimeout: 2000,
    disconnectTimeout: 100,
    lazyConnect: false,
    stringNumbers: false,
    // `keyPrefix` would miss channels, and BullMQ refuses it, so `Keys` applies it instead.
    keyPrefix: "",
    ...purpose,
  };
  const client = typeof target === "string" ? new Redis(target, ours) : new Redis({ ...target, ...ours });
  return client.on("error", () => {});
}
