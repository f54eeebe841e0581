import { readFileSync } from "node:fs";
import { connect, isIP } from "node:net";
import type { Duplex } from "node:stream";
import mysql, { type PoolOptions, type SslOptions } from "mysql2";
import { invalidRequest, messageOf } from "../../ledger/errors.js";
import { isLoopback } from "../loopback.js";
import { type Driver, type Option, optionsInQuery, readTlsOptions, type TlsRequest } from "../tls-options.js";

/** A `mysql://` URL, or mysql2's connection options. The URL may list the hosts of a replication group. */
export type MysqlTarget = string | PoolOptions;

/** A symbol, since mysql2 warns of any name that it does not know. */
export const MEMBERS = Symbol("members");

/** Those of a group's first host have every host's own as their `MEMBERS`. */
export type DriverOptions = PoolOptions & { [MEMBERS]?: readonly PoolOptions[] };

const HOST_LIST = /^(mysql:\/\/(?:[^/?#]*@)?)([^/?#@]*,[^/?#@]*)([/?].*|)$/is;
/** As many as Group Replication takes. */
const MOST_MEMBERS = 9;

const URL_RULE =
  "must be a URL like mysql://user:password@host:3306/database, with special characters in the password percent-encoded, and %40 for any @ after the host";

// mysql2 exports its reader of options without a type.
const { ConnectionConfig } = mysql as unknown as {
  ConnectionConfig: {
    new (options: PoolOptions): unknown;
    parseUrl(url: string): PoolOptions;
    getSSLProfile(name: string): SslOptions;
  };
};

const MYSQL2: Driver = {
  field: "mysql",
  tlsOption: "ssl",
  profile: (name) => (name === "Amazon RDS" ? ConnectionConfig.getSSLProfile(name) : undefined),
  readFile: (path) => readFileSync(path, "utf8"),
};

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

export function toDriverOptions(target: MysqlTarget): DriverOptions {
  const given: PoolOptions = typeof target === "string" ? { uri: target } : target;
  const [, start, list, end] = HOST_LIST.exec(given.uri ?? "") ?? [];
  if (list === undefined) return optionsOfHost(given);
  const hosts = list.split(",");
  if (hosts.length > MOST_MEMBERS || hosts.includes(""))
    throw invalidRequest("mysql", `may list up to ${MOST_MEMBERS} hosts, with one comma between each two`);
  const members = hosts.map((host) => optionsOfHost({ ...given, uri: `${start}${host}${end}` }));
  return { ...members[0], [MEMBERS]: members };
}

function optionsOfHost({ uri, ...given }: PoolOptions): PoolOptions {
  // Settings among the options replace those in the URL. Nothing else that the URL says of TLS is dropped.
  const isReplaced = ([name, value]: Option): boolean =>
    name === "ssl" && [value, given.ssl].every((ssl) => ssl instanceof Object);
  const inUrl = (uri === undefined ? [] : optionsInUrl(uri)).filter((option) => !isReplaced(option));
  const request = readTlsOptions([...inUrl, ...Object.entries(given)], MYSQL2);
  const { host, database, socketPath }: PoolOptions = request.others;
  if (!database) throw invalidRequest("mysql", "must name a database, as in mysql://user:password@host/shop");
  if (socketPath && typeof socketPath !== "string")
    throw invalidRequest("mysql", "has a socketPath that is not a path");
  return checkedByDriver({
    connectTimeout: 3000,
    // A password login needs the server's public key after each restart. Only on loopback can nobody swap it.
    allowPublicKeyRetrieval: isLoopback(host || "localhost"),
    ...request.others,
    ...tlsOptions(request),
    ...FIXED,
  });
}

function tlsOptions({ tls, checksName, prefersTls, others }: TlsRequest): PoolOptions {
  const { host, socketPath, stream }: PoolOptions = others;
  // As in MySQL's own client, no certificate is checked, since whoever could forge one could also offer plain text.
  if (prefersTls && !socketPath) return { ssl: { rejectUnauthorized: false }, stream: socketOpener(stream, true) };
  if (!tls) return {};
  const ssl = withNameCheck(tls as SslOptions, checksName);
  return ssl.verifyIdentity && isIP(host ?? "") && !socketPath ? { ssl, stream: socketOpener(stream, false) } : { ssl };
}

/**
 * mysql2 takes any certificate from a trusted authority, whichever host it was made for. With the public authorities
 * that proves nothing, so the name is checked too.
 */
function withNameCheck(ssl: SslOptions, isDemanded: boolean): SslOptions {
  if (isDemanded) return { ...ssl, verifyIdentity: true };
  return ssl.ca ? ssl : { verifyIdentity: true, ...ssl };
}

/** mysql2 would otherwise throw a bare TypeError when the first pool is made. */
function checkedByDriver(options: PoolOptions): PoolOptions {
  try {
    new ConnectionConfig(options);
    return options;
  } catch (error) {
    throw invalidRequest("mysql", `has an option that mysql2 refuses: ${messageOf(error)}`);
  }
}

/** mysql2 keeps only the first of two options of one name, and the second may be the one that asks for TLS. */
function optionsInUrl(url: string): Option[] {
  try {
    const { protocol, pathname, search, hash, searchParams } = new URL(url);
    // After a bare /, ? or # in a password, its pieces would pass for the host or the database, which errors name.
    if (protocol === "mysql:" && !`${pathname}${search}${hash}`.includes("@")) {
      const { host, port, database, user, password } = ConnectionConfig.parseUrl(url);
      const address = { host, port, database, user, password };
      const query = optionsInQuery(searchParams).map(([name, text]): Option => [name, jsonOrText(text)]);
      return [...query.reverse(), ...Object.entries(address)];
    }
  } catch {
    // The parser's error quotes the URL, password included, so it goes no further.
  }
  throw invalidRequest("mysql", URL_RULE);
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function addressOf({ socketPath, host, port, [MEMBERS]: members }: DriverOptions): string {
  if (members) return members.map(addressOf).join();
  return socketPath ?? `${host || "localhost"}:${port || 3306}`;
}

const CLIENT_SSL = 0x800;
/** A greeting has a header and a protocol number, the version up to a zero byte, an id and a salt, and then its flags. */
const VERSION_AT = 5;
const FLAGS_AFTER_VERSION = 14;

/** mysql2's `stream` option, for two things that it cannot do: check an IP address, and use TLS only where it is offered. */
function socketOpener(given: PoolOptions["stream"], isTlsOptional: boolean): PoolOptions["stream"] {
  return (options: { config: PoolOptions }): Duplex => {
    // Each connection has its own copy.
    const { config } = options;
    const socket = openSocket(given, options);
    // mysql2 gives Node no name for an IP address. Node then checks the socket's `_host`, or failing that "localhost".
    if (isIP(config.host ?? "")) Object.assign(socket, { _host: config.host });
    if (isTlsOptional) {
      socket.once("data", (greeting: Buffer) => {
        if (lacksTls(greeting)) Object.assign(config, { ssl: false });
      });
    }
    return socket;
  };
}

/** The socket that mysql2 would open if `given` were its `stream` option. */
export function openSocket(given: PoolOptions["stream"], options: { config: PoolOptions }): Duplex {
  if (given) return typeof given === "function" ? given(options) : given;
  const { socketPath, host, port = 3306, enableKeepAlive, keepAliveInitialDelay } = options.config;
  if (socketPath) return connect(socketPath);
  return connect(port, host).setNoDelay(true).setKeepAlive(enableKeepAlive, keepAliveInitialDelay);
}

function lacksTls(greeting: Buffer): boolean {
  const versionEnd = greeting.indexOf(0, VERSION_AT);
  const flagsAt = versionEnd + FLAGS_AFTER_VERSION;
  return versionEnd >= 0 && flagsAt + 2 <= greeting.length && (greeting.readUInt16LE(flagsAt) & CLIENT_SSL) === 0;
}
