import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dockerAnswers } from "../../src/tools/dev-servers/compose.js";
import { findServers } from "../../src/tools/dev-servers/find-servers.js";

const IMAGES = {
  mysql: {
    image: "mysql:8.4",
    port: 3306,
    env: { MYSQL_ROOT_PASSWORD: "stockgate", MYSQL_DATABASE: "stockgate" },
    command: ["--max-connections=1000"],
    // The server that sets up the data folder logs the same words, with port 0.
    ready: /ready for connections.*port: 3306 /,
    url: (address) => `mysql://root:stockgate@${address}/stockgate?allowPublicKeyRetrieval=true`,
  },
  redis: {
    image: "redis:8",
    port: 6379,
    env: {},
    command: ["redis-server", "--save", ""],
    ready: /Ready to accept connections/,
    url: (address) => `redis://${address}`,
  },
};

async function startContainer(kind) {
  const { GenericContainer, Wait } = await import("testcontainers");
  const { image, port, env, command, ready, url } = IMAGES[kind];
  // testcontainers publishes on every interface unless told otherwise.
  class LoopbackContainer extends GenericContainer {
    async beforeContainerCreated() {
      this.hostConfig.PortBindings = { [`${port}/tcp`]: [{ HostIp: "127.0.0.1", HostPort: "0" }] };
    }
  }
  const container = await new LoopbackContainer(image)
    .withEnvironment(env)
    .withCommand(command)
    .withExposedPorts(port)
    .withWaitStrategy(Wait.forLogMessage(ready))
    .withStartupTimeout(180_000)
    .start();
  const stop = async () => void (await container.stop());
  return { url: url(`127.0.0.1:${container.getMappedPort(port)}`), source: "testcontainers", ours: true, stop };
}

/** Servers for tests and benchmarks, found the way `stockgate dev` finds them, with throwaway data. */
export async function startServers() {
  const dataDir = await mkdtemp(join(tmpdir(), "stockgate-"));
  const removeData = () => rm(dataDir, { recursive: true, force: true });
  const search = { env: process.env, dataDir, report: console.log };
  try {
    const servers = await findServers(search, {
      isAvailable: () => dockerAnswers(["info"], search),
      start: startContainer,
    });
    return { ...servers, stop: () => servers.stop().finally(removeData) };
  } catch (error) {
    await removeData();
    throw error;
  }
}

/** Valkey gives a `redis_version` too, which never changes. */
export function redisVersionIn(info) {
  const [, name, version] = /(valkey)_version:(\S+)/.exec(info) ?? /(redis)_version:(\S+)/.exec(info);
  return `${name === "valkey" ? "Valkey" : "Redis"} ${version}`;
}
