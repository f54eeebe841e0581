import { once } from "node:events";
import { Cluster, Redis, type RedisOptions } from "ioredis";
import { invalidRequest } from "../../ledger/errors.js";
import { type Address, parseRedisUrl, type RedisSettings } from "./parse-url.js";
import { afterNatMap, namedNode, serverNameOptions } from "./server-name.js";
import { withTlsSettings } from "./tls-settings.js";

/** A `redis://`, `redis+cluster://` or `redis+sentinel://` URL (`rediss` for TLS), or ioredis's options. */
export type RedisTarget = string | RedisSettings;

export type RedisClient = Redis | Cluster;

export const NO_SUCH_DATABASE = /^ERR (DB index|SELECT is not allowed)/;

const MAX_RECONNECT_DELAY_MS = 500;
/** A frozen master never redirects anybody, so only asking tells that a replica has taken its slots. */
const SLOTS_REFRESH_EVERY_MS = 5000;

const reconnectDelay = (attempt: number): number => Math.min(attempt * 50, MAX_RECONNECT_DELAY_MS);

function settingsOf(target: RedisTarget): RedisSettings {
  return typeof target === "string" ? parseRedisUrl(target) : withTlsSettings(Object.entries(target));
}

export function checkRedisTarget(target: RedisTarget): void {
  const { cluster, sentinels, name, db, family } = settingsOf(target);
  for (const [option, list] of Object.entries({ cluster, sentinels })) {
    if (list != null && !(Array.isArray(list) && list.length > 0 && list.every((node) => node?.host))) {
      throw invalidRequest(`redis.${option}`, "must be a list of one or more { host, port }");
    }
  }
  if (!/^\d{0,9}$/.test(String(db ?? ""))) throw invalidRequest("redis.db", "must be a database's number");
  if (![0, 4, 6].includes(Number(family ?? 0))) throw invalidRequest("redis.family", "must be 0, 4 or 6");
  if (cluster && sentinels) throw invalidRequest("redis", "must have either cluster or sentinels, not both");
  if (cluster && Number(db)) throw invalidRequest("redis", "must not name a database, since a Cluster has only one");
  if (sentinels && !name) throw invalidRequest("redis.name", "must be the name under which Sentinel knows the master");
}

export function keyPrefixOf(target: RedisTarget): string {
  return settingsOf(target).keyPrefix ?? "";
}

/** For messages, and so without the password. */
export function addressOf(target: RedisTarget): string {
  const { cluster, sentinels, path, host = "localhost", port = 6379 } = settingsOf(target);
  return path ?? (cluster ?? sentinels ?? [{ host, port }]).map((node) => `${node.host}:${node.port}`).join(",");
}

/** A client that reconnects for ever. Its errors reach the caller through its commands. */
export function openClient(target: RedisTarget, purpose: RedisOptions): RedisClient {
  const { cluster, ...given } = settingsOf(target);
  const options: RedisOptions = {
    ...(given.sentinels && sentinelDefaults(given)),
    ...given,
    connectTimeout: 2000,
    disconnectTimeout: 100,
    stringNumbers: false,
    // `keyPrefix` would miss channels, and BullMQ refuses it, so `Keys` applies it instead.
    keyPrefix: "",
    ...purpose,
    // That check is how ioredis finds out that a sentinel has named a replica.
    ...(given.sentinels && { enableReadyCheck: given.enableReadyCheck ?? true }),
  };
  return cluster ? openCluster(cluster, options) : openSingle(options);
}

/** A Cluster's client hides why it could not connect, so this tries each of its nodes alone. Other targets have none. */
export function errorsOfNodes(target: RedisTarget, waitMs: number): Promise<unknown[]> {
  const { cluster, ...given } = settingsOf(target);
  const errors = (cluster ?? []).map((node) => {
    const client = openClient({ ...given, ...node }, {});
    return once(client, "ready", { signal: AbortSignal.timeout(waitMs) })
      .then(
        () => undefined,
        (error: unknown) => error,
      )
      .finally(() => client.disconnect());
  });
  return Promise.all(errors);
}

function sentinelDefaults({ tls, enableTLSForSentinelMode }: RedisOptions): RedisOptions {
  return {
    // Left alone, ioredis ignores `tls` here, and sends the password in the clear.
    ...(typeof tls === "object" &&
      enableTLSForSentinelMode === undefined && { enableTLSForSentinelMode: true, sentinelTLS: tls }),
    // A frozen master keeps its connections open, and a frozen sentinel would be waited on for ever.
    failoverDetector: true,
    sentinelCommandTimeout: 1000,
    sentinelRetryStrategy: reconnectDelay,
    sentinelReconnectStrategy: () => MAX_RECONNECT_DELAY_MS,
  };
}

function openSingle(options: RedisOptions): Redis {
  const client = new Redis({
    ...options,
    ...serverNameOptions(options),
    lazyConnect: false,
    retryStrategy: reconnectDelay,
    // After a failover the old master stays connected, as a replica.
    reconnectOnError: (error) => error.message.startsWith("READONLY"),
  });
  return client.on("error", (error) => {
    // ioredis would go on in database 0, which may be somebody else's.
    if (NO_SUCH_DATABASE.test(error.message)) client.disconnect(true);
  });
}

function openCluster(nodes: Address[], options: RedisOptions): Cluster {
  const { natMap, lazyConnect: _lazy, enableOfflineQueue: mayWait, ...redisOptions } = options;
  const { tls } = options;
  const named = (node: Address): Address => (typeof tls === "object" ? namedNode(node, tls) : node);
  return new Cluster(nodes.map(named), {
    redisOptions,
    natMap: tls ? afterNatMap(natMap, named) : natMap,
    // Resolved to an address, a node's name could not be checked against its certificate.
    dnsLookup: (name, done) => done(null, name),
    clusterRetryStrategy: reconnectDelay,
    slotsRefreshInterval: SLOTS_REFRESH_EVERY_MS,
    // A node is connected at its first command, so commands have to queue; their timeout bounds that.
    commandTimeoutIncludesOfflineQueue: true,
    ...(mayWait === false && { retryDelayOnFailover: 0, retryDelayOnClusterDown: 0 }),
  }).on("error", () => {});
}
