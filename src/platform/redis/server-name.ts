import { isIP } from "node:net";
import type { ConnectionOptions } from "node:tls";
import { type NatMap, type Redis, type RedisOptions, SentinelConnector } from "ioredis";
import type { Address } from "./parse-url.js";

// Node sends no SNI unless it is given the name, and ioredis gives none. Hosts that share an address route by it.

export function withServerName(tls: ConnectionOptions, host = "localhost"): ConnectionOptions {
  return isIP(host) ? tls : { ...tls, servername: tls.servername ?? host };
}

/** A Cluster takes whatever stands beside a node's address as options for that node. */
export function namedNode(node: Address, tls: ConnectionOptions): Address & RedisOptions {
  return { tls: withServerName(tls, node.host), ...node };
}

/** Every address that ioredis discovers passes through `natMap`, which is thus the place to add to it. */
export function afterNatMap(natMap: NatMap | undefined, add: (address: Address) => Address): NatMap {
  return (key) => {
    const colon = key.lastIndexOf(":");
    const mapped = typeof natMap === "function" ? natMap(key) : natMap?.[key];
    return add(mapped ?? { host: key.slice(0, colon), port: Number(key.slice(colon + 1)) });
  };
}

// ioredis has one `sentinelTLS` for all sentinels, and types the method that applies it as private.
const Sentinels = SentinelConnector as unknown as new (
  options: unknown,
) => { options: RedisOptions; connectToSentinel(sentinel: Address, more?: RedisOptions): Redis };

class NamedSentinels extends Sentinels {
  override connectToSentinel(sentinel: Address, more?: RedisOptions): Redis {
    const { sentinelTLS } = this.options;
    const tls = sentinelTLS && withServerName(sentinelTLS, sentinel.host);
    return super.connectToSentinel(sentinel, { tls, ...more });
  }
}

/** The options that make a client that is not a Cluster's name each server that it connects to. */
export function serverNameOptions({
  tls,
  host,
  path,
  sentinels,
  sentinelTLS,
  natMap,
  Connector,
}: RedisOptions): RedisOptions {
  if (!sentinels) return typeof tls === "object" && !path ? { tls: withServerName(tls, host) } : {};
  return {
    ...(sentinelTLS && !Connector && { Connector: NamedSentinels as unknown as typeof SentinelConnector }),
    // The master's address goes to `tls.connect` as it is.
    ...(tls && { natMap: afterNatMap(natMap, (master) => ({ ...master, ...withServerName({}, master.host) })) }),
  } as RedisOptions;
}
