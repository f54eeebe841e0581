import { connect, isIP } from "node:net";
import type { Duplex } from "node:stream";
import type { PoolOptions } from "mysql2";

const CLIENT_SSL = 0x800;
/** A greeting has a header and a protocol number, the version up to a zero byte, an id and a salt, and then its flags. */
const VERSION_AT = 5;
const FLAGS_AFTER_VERSION = 14;

/** mysql2's `stream` option, for two things that it cannot do: check an IP address, and use TLS only where it is offered. */
export function socketOpener(given: PoolOptions["stream"], isTlsOptional: boolean): PoolOptions["stream"] {
  return (options: { config: PoolOptions }): Duplex => {
    // Each connection has its own copy.
    const { config } = options;
    const socket: Duplex = typeof given === "function" ? given(options) : (given ?? openTcp(config));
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

function openTcp({ host, port = 3306, enableKeepAlive, keepAliveInitialDelay }: PoolOptions): Duplex {
  return connect(port, host).setNoDelay(true).setKeepAlive(enableKeepAlive, keepAliveInitialDelay);
}

function lacksTls(greeting: Buffer): boolean {
  const versionEnd = greeting.indexOf(0, VERSION_AT);
  const flagsAt = versionEnd + FLAGS_AFTER_VERSION;
  return versionEnd >= 0 && flagsAt + 2 <= greeting.length && (greeting.readUInt16LE(flagsAt) & CLIENT_SSL) === 0;
}
