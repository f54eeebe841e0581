import { readFileSync } from "node:fs";
import type { RedisOptions } from "ioredis";
import { type Driver, type Option, readTlsOptions } from "../tls-options.js";

const IOREDIS: Driver = {
  field: "redis",
  tlsOption: "tls",
  alsoKnows: ["sentinelTLS", "enableTLSForSentinelMode"],
  profile: (profile) => (/^RedisCloud(Fixed|Flexible)$/.test(profile) ? { profile } : undefined),
  readFile: (path) => readFileSync(path, "utf8"),
};

/** ioredis's options, with every way of asking for TLS turned into its `tls`. Node always checks the host's name. */
export function withTlsSettings(options: Iterable<Option>): RedisOptions {
  const { tls, others } = readTlsOptions(options, IOREDIS);
  return { ...others, ...(tls && { tls }) } as RedisOptions;
}
