import { isIP } from "node:net";
import mysql, { type PoolOptions } from "mysql2";
import { invalidRequest } from "../domain/errors.js";
import { isLoopback } from "../domain/loopback.js";

/** A `mysql://` URL, or mysql2's connection options. */
export type MysqlTarget = string | PoolOptions;

const URL_RULE =
  "must be a URL like mysql://user:password@host:3306/database, with special characters in the password percent-encoded";

// mysql2 exports its URL parser without a type.
const { ConnectionConfig } = mysql as unknown as { ConnectionConfig: { parseUrl(url: string): PoolOptions } };

/** How values are sent and read is ours to decide, whatever the user's options say. */
const FIXED: PoolOptions = {
  charset: "utf8mb4_general_ci",
  timezone: "Z",
  dateStrings: true,
  supportBigNumbers: true,
  bigNumberStrings: false,
  decimalNumbers: true,
  jsonStrings: false,
  typeCast: true,
  rowsAsArray: false,
  nestTables: false,
  namedPlaceholders: false,
  noBackslashEscapes: false,
  queryFormat: undefined,
  resetOnRelease: false,
  trace: false,
};

export function toDriverOptions(target: MysqlTarget): PoolOptions {
  const { uri, ...given }: PoolOptions = typeof target === "string" ? { uri: target } : target;
  const options = { ...(uri === undefined ? {} : parseUrl(uri)), ...given };
  if (!options.database) throw invalidRequest("mysql", "must name a database, as in mysql://user:password@host/shop");
  return {
    connectTimeout: 3000,
    // A password login needs the server's public key after each restart. Only on loopback can nobody swap it.
    allowPublicKeyRetrieval: isLoopback(options.host || "localhost"),
    ...options,
    ...withNameCheck(options),
    ...FIXED,
  };
}

/**
 * mysql2 takes any certificate from a trusted authority, whichever host it was made for. With the public authorities
 * that proves nothing, so the name is checked too. mysql2 cannot do that for an IP address.
 */
function withNameCheck({ ssl, host }: PoolOptions): PoolOptions {
  if (typeof ssl !== "object" || !ssl || ssl.ca || isIP(host ?? "")) return {};
  return { ssl: { verifyIdentity: true, ...ssl } };
}

function parseUrl(url: string): PoolOptions {
  try {
    if (new URL(url).protocol === "mysql:") return ConnectionConfig.parseUrl(url);
  } catch {
    // The parser's error quotes the URL, password included, so it goes no further.
  }
  throw invalidRequest("mysql", URL_RULE);
}

export function addressOf({ socketPath, host, port }: PoolOptions): string {
  return socketPath ?? `${host || "localhost"}:${port || 3306}`;
}
