import { createRequire } from "node:module";
import { type Logger, pino } from "pino";
import { isLoopback } from "../domain/loopback.js";
import type { AccessKeys } from "../http/access.js";

/** The command was called or configured wrongly: exit 2. */
export class UsageError extends Error {}

export type ListenSettings = AccessKeys & { host: string; port: number };

export const VERSION: string = createRequire(import.meta.url)("../../package.json").version;

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"];

/** An empty variable counts as unset, as Compose and most process managers pass it. */
function variable(name: string): string | undefined {
  return process.env[name] || undefined;
}

export function mysqlUrl(): string {
  const url = variable("MYSQL_URL");
  if (url) return url;
  throw new UsageError("Set MYSQL_URL, as in mysql://user:password@host:3306/database, or try `stockgate dev`.");
}

export function redisUrl(): string | undefined {
  return variable("REDIS_URL");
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
  return { host, port: Number(port), apiKey, adminKey };
}

export function createLogger(defaultLevel: "info" | "warn"): Logger {
  const level = variable("LOG_LEVEL") ?? defaultLevel;
  if (!LOG_LEVELS.includes(level)) throw new UsageError(`LOG_LEVEL must be one of ${LOG_LEVELS.join(", ")}.`);
  return pino({ level });
}
