import { fileURLToPath } from "node:url";
import { findProgram, lastLine, runProgram } from "./run-program.js";
import type { Containers, Search, ServerKind } from "./server.js";

const COMPOSE = ["compose", "--file", fileURLToPath(new URL("../../../docker-compose.yml", import.meta.url))];
const CHECK_TIMEOUT_MS = 10_000;

/** As in docker-compose.yml. */
const SERVICES: Record<ServerKind, { port: string; url(address: string): string }> = {
  mysql: { port: "3306", url: (address) => `mysql://stockgate:stockgate@${address}/stockgate` },
  redis: { port: "6379", url: (address) => `redis://${address}` },
};

/** Whether `docker` is installed and these arguments succeed. `info` does only if an engine is running. */
export async function dockerAnswers(args: string[], { env }: Pick<Search, "env">): Promise<boolean> {
  const docker = await findProgram("docker", env);
  if (!docker) return false;
  return runProgram(docker, args, { env, timeoutMs: CHECK_TIMEOUT_MS }).then(
    () => true,
    () => false,
  );
}

/** Runs the servers of the package's docker-compose.yml. MySQL's data is in a volume, and so outlives them. */
export function composeContainers(search: Search): Containers {
  const compose = (...args: string[]): Promise<string> => runProgram("docker", [...COMPOSE, ...args], search);
  return {
    isAvailable: async () => (await dockerAnswers(["info"], search)) && dockerAnswers(["compose", "version"], search),
    async start(kind) {
      const wasRunning = (await compose("ps", "--status", "running", "--quiet", kind)).trim() !== "";
      const stop = async (): Promise<void> => {
        // Without the search's signal, which has fired by the time that Ctrl-C gets here.
        if (!wasRunning) await runProgram("docker", [...COMPOSE, "stop", kind], { env: search.env });
      };
      search.report(`Starting ${kind} with Docker Compose...`);
      try {
        await compose("up", "--detach", "--wait", kind);
        const address = lastLine(await compose("port", kind, SERVICES[kind].port));
        return { url: SERVICES[kind].url(address), source: "Docker Compose", ours: true, stop };
      } catch (error) {
        await stop();
        throw error;
      }
    },
  };
}
