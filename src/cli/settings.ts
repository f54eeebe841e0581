import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createSecureContext } from "node:tls";
import { type Logger, pino } from "pino";
import type { WebhookSettings } from "../features/feed/consumers.js";
import type { AccessKeys, NamedKey } from "../http/access.js";
import { codeOf } from "../ledger/errors.js";
import { name as nameRule } from "../ledger/values.js";
import { isLoopback } from "../platform/loopback.js";
import { ROLES } from "../platform/operations/roles.js";

/** The command was called or configured wrongly: exit 2. */
export class UsageError extends Error {}

type TlsFiles = { ca?: string; cert?: string; key?: string };

export type ListenSettings = AccessKeys & {
  host: string;
  port: number;
  tls?: TlsFiles | undefined;
  /** Of the listener for buyers' browsers, which is closed without a port. */
  publicHost: string;
  publicPort: number | undefined;
  publicOrigins: string[];
};

export const VERSION: string = createRequire(import.meta.url)("../../package.json").version;

const MIN_KEY_CHARACTERS = 16;
const LONG_KEY_RULE = `at least ${MIN_KEY_CHARACTERS} characters. Make one with \`openssl rand -hex 16\``;
const DEFAULT_DRAIN_MS = 5000;
const MAX_DRAIN_MS = 600_000;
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

/** Adds to the TLS options that a URL has in its query. Those that it has as JSON win. */
function withTls(url: string, parameter: "ssl" | "tls", files: TlsFiles | undefined): string {
  if (!files) return url;
  const [, start, rest] = /^([^?#]*)\??([^#]*)/.exec(url) ?? [];
  const query = new URLSearchParams(rest);
  const json = query.getAll(parameter).find((value) => value.trimStart().startsWith("{"));
  if (json) query.delete(parameter, json);
  try {
    query.append(parameter, JSON.stringify({ ...files, ...JSON.parse(json ?? "{}") }));
  } catch {
    throw new UsageError(`?${parameter}= in the URL is not valid JSON.`);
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

export function webhookSettings(): WebhookSettings[] {
  const [url, secrets] = [variable("STOCKGATE_WEBHOOK_URL"), variable("STOCKGATE_WEBHOOK_SECRET")];
  if (url && secrets) return [{ name: "default", url, secret: secrets.trim().split(/[\s,]+/) }];
  if (url || secrets) throw new UsageError("Set both STOCKGATE_WEBHOOK_URL and STOCKGATE_WEBHOOK_SECRET, or neither.");
  return [];
}

export function bearerKey(name: string): string | undefined {
  const key = variable(name);
  if (key === undefined || /^[!-~]+$/.test(key)) return key;
  throw new UsageError(`${name} must be printable ASCII with no space or line break, to fit in a header.`);
}

function singleKey(name: string): string | undefined {
  const key = bearerKey(name);
  if (key && key.length < MIN_KEY_CHARACTERS) throw new UsageError(`${name} must have ${LONG_KEY_RULE}.`);
  return key;
}

/** No message shows any part of an entry, since a misplaced part may be the key. */
function namedKeys(others: readonly (string | undefined)[]): NamedKey[] {
  const text = variable("STOCKGATE_KEYS");
  const entries =
    text
      ?.split(",")
      .map((entry) => entry.trim())
      .filter(Boolean) ?? [];
  if (text && entries.length === 0) throw new UsageError("STOCKGATE_KEYS is set, but lists no key.");
  const taken = new Set(others);
  return entries.map((entry, index) => {
    const fault = (rule: string): UsageError => new UsageError(`Entry ${index + 1} of STOCKGATE_KEYS ${rule}.`);
    const [, name, roleName, key] = /^([^:]*):([^:]*):(.+)$/s.exec(entry) ?? [];
    if (name === undefined || !key) throw fault("must be name:role:key, with a comma before the next");
    const role = ROLES.find((each) => each === roleName);
    if (!role) throw fault(`must have one of the roles ${ROLES.join(", ")}`);
    if (!nameRule.safeParse(name).success)
      throw fault("must have a name of 1 to 128 characters, with no space at either end");
    if (!/^[!-~]+$/.test(key)) throw fault("must have a key of printable ASCII with no space or line break");
    if (key.length < MIN_KEY_CHARACTERS) throw fault(`must have a key of ${LONG_KEY_RULE}`);
    if (taken.has(key)) throw fault("has a key that is given twice");
    taken.add(key);
    return { name, role, key };
  });
}

function portIn(name: string): number | undefined {
  const port = variable(name);
  if (port === undefined) return undefined;
  if (/^\d{1,5}$/.test(port) && Number(port) <= 65_535) return Number(port);
  throw new UsageError(`${name} must be a number from 0 to 65535.`);
}

function publicOrigins(): string[] {
  return (variable("STOCKGATE_PUBLIC_ORIGINS")?.split(",") ?? []).map((given, index) => {
    const url = URL.canParse(given) ? new URL(given) : null;
    if (url && /^https?:\/\/[^*]+$/.test(url.origin) && url.href === `${url.origin}/`) return url.origin;
    throw new UsageError(
      `Entry ${index + 1} of STOCKGATE_PUBLIC_ORIGINS must be a site such as https://shop.example, with no path or *.`,
    );
  });
}

/** How long `serve` goes on after SIGTERM. Where other machines call it, a load balancer needs time to notice. */
export function drainMs(host: string): number {
  const time = variable("STOCKGATE_DRAIN_MS");
  if (time === undefined) return isLoopback(host) ? 0 : DEFAULT_DRAIN_MS;
  if (/^\d+$/.test(time) && Number(time) <= MAX_DRAIN_MS) return Number(time);
  throw new UsageError(`STOCKGATE_DRAIN_MS must be a number of milliseconds from 0 to ${MAX_DRAIN_MS}.`);
}

/** A worker listens only if it is given a port. It sells nothing, so it starts without keys on any host. */
export function workerSettings(): ListenSettings | null {
  return variable("PORT") === undefined ? null : listenSettings({ needsKeys: false, sells: false });
}

export function listenSettings({ needsKeys, sells = true }: { needsKeys: boolean; sells?: boolean }): ListenSettings {
  const host = variable("HOST") ?? "127.0.0.1";
  const port = portIn("PORT") ?? 8080;
  const [publicHost, publicPort] = [variable("STOCKGATE_PUBLIC_HOST") ?? host, portIn("STOCKGATE_PUBLIC_PORT")];
  const apiKey = singleKey("STOCKGATE_API_KEY");
  const adminKey = singleKey("STOCKGATE_ADMIN_KEY");
  if (apiKey && apiKey === adminKey)
    throw new UsageError("STOCKGATE_API_KEY must differ from STOCKGATE_ADMIN_KEY, or the shop would be an admin.");
  const keys = namedKeys([apiKey, adminKey]);
  if (sells && !isLoopback(host) && !(apiKey && adminKey) && keys.length === 0) {
    throw new UsageError(
      `HOST=${host} is open to other machines, so set both STOCKGATE_API_KEY and STOCKGATE_ADMIN_KEY, or STOCKGATE_KEYS.`,
    );
  }
  if (needsKeys && !apiKey && !adminKey && keys.length === 0) {
    throw new UsageError(
      "No key is set. Set STOCKGATE_KEYS, as in web:shop:<key>,ops:admin:<key>, or pass --no-keys to make every program on this machine an admin, which is unsafe behind a proxy.",
    );
  }
  return {
    host,
    port,
    publicHost,
    publicPort,
    publicOrigins: publicOrigins(),
    apiKey,
    adminKey,
    keys,
    tls: tlsFiles("STOCKGATE", ["cert", "key"]),
  };
}

export function createLogger(defaultLevel: "info" | "warn"): Logger {
  const level = variable("LOG_LEVEL") ?? defaultLevel;
  if (!LOG_LEVELS.includes(level)) throw new UsageError(`LOG_LEVEL must be one of ${LOG_LEVELS.join(", ")}.`);
  return pino({ level });
}
