import { setFlagsFromString } from "node:v8";
import type { Logger } from "pino";
import type { CleanUp } from "../domain/clean-up.js";
import { codeOf } from "../domain/errors.js";
import { createGateway } from "../gateway/create-gateway.js";
import type { Gateway } from "../gateway/gateway.js";
import { createServer } from "../http/server.js";
import { createLogger, type ListenSettings, listenSettings, mysqlUrl, redisUrl, VERSION } from "./settings.js";
import { untilStopped } from "./until-stopped.js";

/** A sale opens with everybody connecting at once. The kernel may cap this lower. */
const BACKLOG = 8192;

export function serve({ jobs }: { jobs: boolean }): Promise<void> {
  // On a large machine V8 lets garbage grow to three times what is live, which in a rush doubles the process.
  setFlagsFromString("--heap-growing-percent=30");
  const settings = listenSettings();
  const logger = createLogger("info");
  return untilStopped(async (cleanUp) => {
    await listen(await openGateway(jobs, logger, cleanUp), settings, logger, cleanUp);
    cleanUp.add(() => logger.info("Stopping: answering the requests under way."));
  });
}

export function worker(): Promise<void> {
  const logger = createLogger("info");
  return untilStopped(async (cleanUp) => {
    await openGateway(true, logger, cleanUp);
    logger.info("Running the jobs.");
  });
}

async function openGateway(jobs: boolean, logger: Logger, cleanUp: CleanUp): Promise<Gateway> {
  const redis = redisUrl();
  const gateway = await createGateway({ mysql: mysqlUrl(), redis, jobs, logger });
  cleanUp.add(() => gateway.close());
  if (!redis) logger.warn("REDIS_URL is not set, so there is no gate, counter or rebalancer. Sales stay exact.");
  return gateway;
}

/** Returns the service's address. */
export async function listen(
  gateway: Gateway,
  settings: ListenSettings,
  logger: Logger,
  cleanUp: CleanUp,
): Promise<string> {
  const { host, port } = settings;
  const app = await createServer({ ...settings, gateway, logger, version: VERSION });
  cleanUp.add(() => app.close());
  try {
    return await app.listen({ host, port, backlog: BACKLOG });
  } catch (error) {
    const code = codeOf(error);
    if (code === "EADDRINUSE") throw new Error(`Port ${port} is in use. Set PORT to another.`);
    throw new Error(`Cannot listen on ${host}:${port} (${code}). Check HOST and PORT.`);
  }
}
