import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createSecureContext } from "node:tls";
import { type Logger, pino } from "pino";
import { codeOf } from "../domain/errors.js";
import { isLoopback } from "../domain/loopback.js";
import type { AccessKeys } from "../http/access.js";

/** The command was called or configured wrongly: exit 2. */
export class UsageError extends Error {}

type TlsFiles = { ca?: string; cert?: string; key?: string };

export type ListenSettings = AccessKeys & { host: string; port: number; tls?: TlsFiles | undefined };

export const VERSION: string = createRequire(import.meta.url)("../../package.json").version;

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];

/** An empty variable counts as unset, as Compose and most process managers pass it. */
function variable(name: string): string | undefined {
  return process.env[name] || undefined;
}

/** What the files in `<prefix>_TLS_CA`, `_CERT` and `_KEY` hold, or undefined if none is named. */
function tlsFiles(prefix: string, parts: (keyof TlsFiles)[] = ["ca", "cert", "key"]): TlsFiles | undefined {
  const files: TlsFiles = {};
  for (const part of parts) {
    const name = `${prefix}_TLS_${part.toUpperCase()}`;
    const path = variable(name);
    try {
      if (path) files[part] = readFileSync(path, "utf8");
    } catch (error) {
      throw new UsageError(`${name} must be the path of a PEM file, and cannot be read (${codeOf(error)}).`);
    }
    if (path && !files[part]?.includes("-----BEGIN ")) throw new UsageError(`${name} must name a file in PEM format.`);
  }
  const pair = `${prefix}_TLS_CERT and ${prefix}_TLS_KEY`;
  if (!files.cert !== !files.key) throw new UsageError(`Set both ${pair}, or neither.`);
  try {
    createSecureContext(files);
  } catch (error) {
    throw new UsageError(`${pair} must be a certificate and its key, with no passphrase (${codeOf(error)}).`);
  }
  return Object.keys(files).length > 0 ? files : undefined;
}

/** Adds to the TLS options that a URL has as JSON in its query. */
function withTls(url: string, parameter: "ssl" | "tls", options: object | undefined): string {
  if (!options) return url;
  const [start, ...rest] = url.split("?");
  const query = new URLSearchParams(rest.join("?"));
  try {
    query.set(parameter, JSON.stringify({ ...options, ...JSON.parse(query.get(parameter) ?? "{}") }));
  } catch {
    throw new UsageError(`Beside a _TLS_ variable, ?${parameter}= in the URL must be a JSON object.`);
  }
  return `${start}?${query}`;
}

export function mysqlUrl(): string {
  const url = variable("MYSQL_URL");
  if (url) return withTls(url, "ssl", tlsFiles("MYSQL"));
  throw new UsageError("Set MYSQL_URL, as in mysql://user:password@host:3306/database, or try `stockgate dev`.");
}

export function redisUrl(): string | undefined {
  const url = variable("REDIS_URL");
  return url && withTls(url, "tls", tlsFiles("REDIS"));
}

export function bearerKey(name: string): string | undefined {
  const key = variable(name);
  if (key === undefined || /^[!-~]+$/.test(key)) return key;
  throw new UsageError(`${name} must be printable ASCII with no space or line break, to fit in a header.`);
}

export function listenSettings(): ListenSettings {
  const host = variable("HOST") ?? "127.0.0.1";
  const port = variable("PORT") ?? "8080";
  if (!/^\d{1,5}$/.test(port) || Number(port) > 65_535) throw new UsageError("PORT must be a number from 0 to 65535.");
  const apiKey = bearerKey("STOCKGATE_API_KEY");
  const adminKey = bearerKey("STOCKGATE_ADMIN_KEY");
  if (!isLoopback(host) && !(apiKey && adminKey)) {
    throw new UsageError(
      `HOST=${host} is open to other machines, so set both STOCKGATE_API_KEY and STOCKGATE_ADMIN_KEY.`,
    );
  }
  return { host, port: Number(port), apiKey, adminKey, tls: tlsFiles("STOCKGATE", ["cert", "key"]) };
}

export function createLogger(defaultLevel: "info" | "warn"): Logger {
  const level = variable("LOG_LEVEL") ?? defaultLevel;
  if (!LOG_LEVELS.includes(level)) throw new UsageError(`LOG_LEVEL must be one of ${LOG_LEVELS.join(", ")}.`);
  return pino({ level });
}
