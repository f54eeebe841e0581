import { join } from "node:path";
import getPort from "get-port";
import { Redis } from "ioredis";
import type { DevServer, Search } from "./server.js";
import { startProcess } from "./server-process.js";

const HOST = "127.0.0.1";

/** It saves nothing to disk: all that Stockgate keeps in Redis is rebuilt from MySQL. */
export async function startLocalRedis(redisServer: string, search: Search): Promise<Pick<DevServer, "url" | "stop">> {
  const port = await getPort({ host: HOST, port: search.ports?.redis });
  const ping = async (): Promise<void> => {
    const client = new Redis({ host: HOST, port, lazyConnect: true, retryStrategy: null, disconnectTimeout: 0 });
    client.on("error", () => {});
    await client.connect().finally(() => client.disconnect());
  };
  const args = ["--bind", HOST, "--port", String(port), "--dir", search.dataDir, "--save", ""];
  const { stop } = await startProcess(
    { program: redisServer, args, logFile: join(search.dataDir, "redis.log"), ping },
    search,
  );
  return { url: `redis://${HOST}:${port}`, stop };
}
