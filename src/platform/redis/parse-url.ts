import type { RedisOptions } from "ioredis";
import { invalidRequest } from "../../ledger/errors.js";
import { type Option, optionsInQuery } from "../tls-options.js";
import { withTlsSettings } from "./tls-settings.js";

export type Address = { host: string; port: number };

/** ioredis's options. With `cluster`, some nodes of a Redis Cluster, they apply to each of its nodes. */
export type RedisSettings = RedisOptions & { cluster?: Address[] };

/** No URL parser takes a list of hosts, so each host is parsed with the rest of the URL around it. */
const PARTS = /^(rediss?)(?:\+(cluster|sentinel))?:\/\/([^/?#]*@)?([^/?#]+)(.*)$/i;

const MAY_HOLD_AT_SIGN = /password|name|prefix|path/i;
/** ioredis calls or walks these, and would crash on text. */
const NEVER_TEXT = /^(Connector|natMap|scripts|preferredSlaves|__proto__)$/;

const FORMS = {
  single: { port: 6379, path: /^(?:\/(?<db>\d+)?)?$/, example: "redis://:password@host:6379/0" },
  cluster: { port: 6379, path: /^(?:\/0?)?$/, example: "redis+cluster://:password@host1:6379,host2:6379" },
  sentinel: {
    port: 26379,
    path: /^\/(?<name>[^/]+)(?:\/(?<db>\d+)?)?$/,
    example: "redis+sentinel://:password@host1:26379,host2:26379/master-name",
  },
};

export function parseRedisUrl(url: string): RedisSettings {
  const { options, servers } = partsOf(url);
  return { ...withTlsSettings(options), ...servers };
}

function partsOf(url: string): { options: Option[]; servers: RedisSettings } {
  const [, scheme = "", topology = "single", login = "", hosts = "", rest = ""] = PARTS.exec(url.trim()) ?? [];
  const kind = topology.toLowerCase() as keyof typeof FORMS;
  const form = FORMS[kind];
  try {
    const urls = hosts.split(",").map((host) => new URL(`${scheme}://${login}${host}${rest}`));
    const [first] = urls as [URL];
    const path = form.path.exec(first.pathname);
    if (
      path &&
      !endsLoginEarly(first) &&
      urls.every(({ hostname }) => hostname !== "") &&
      (kind !== "single" || urls.length === 1)
    ) {
      const { name = "", db } = path.groups ?? {};
      const addresses = urls.map(({ hostname, port }) => ({
        host: hostname.replace(/^\[|\]$/g, ""),
        port: Number(port || form.port),
      }));
      const options = [...optionsIn(first), ...Object.entries(db ? { db: Number(db) } : {})];
      if (kind === "single") return { options, servers: { ...addresses[0] } };
      if (kind === "cluster") return { options, servers: { cluster: addresses } };
      return { options, servers: { sentinels: addresses, name: decodeURIComponent(name) } };
    }
  } catch {
    // The parser's error quotes the URL, password included, so it goes no further.
  }
  const rule = `must be a URL like ${form.example}, with special characters in the password percent-encoded`;
  throw invalidRequest("redis", rule);
}

/** A password with a bare `/`, `?` or `#` would have its start taken for the host, which messages then show. */
function endsLoginEarly({ pathname, searchParams, hash }: URL): boolean {
  // TLS options have refusals of their own.
  const isStray = ([name, text]: [string, string]): boolean =>
    !/ssl|tls/i.test(name) && (MAY_HOLD_AT_SIGN.test(name) ? name : name + text).includes("@");
  return (pathname + hash).includes("@") || [...searchParams].some(isStray);
}

function optionsIn({ protocol, username, password, searchParams }: URL): Option[] {
  const outsideQuery = {
    ...(username && { username: decodeURIComponent(username) }),
    ...(password && { password: decodeURIComponent(password) }),
    ...(protocol === "rediss:" && { tls: true }),
  };
  // Of two options of one name, the later counts.
  return [...optionsInQuery(searchParams).map(typed), ...Object.entries(outsideQuery)];
}

/** The query holds ioredis's options as text, and TLS settings as JSON. */
function typed([name, text]: [string, string]): Option {
  if (NEVER_TEXT.test(name)) throw new TypeError(name);
  if (name === "family") return [name, Number(text)];
  return [name, /ssl|tls/i.test(name) && text.trimStart().startsWith("{") ? JSON.parse(text) : text];
}
