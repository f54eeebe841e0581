import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import { createGateway } from "../../gateway/create-gateway.js";
import type { Gateway } from "../../gateway/gateway.js";
import { createPublicServer } from "../../http/public-server.js";
import { createServer, type ServerOptions } from "../../http/server.js";
import { createWorkerServer } from "../../http/worker-server.js";
import { codeOf } from "../../ledger/errors.js";
import type { CleanUp } from "../../platform/clean-up.js";
import {
  createLogger,
  drainMs,
  type ListenSettings,
  listenSettings,
  mysqlUrl,
  redisUrl,
  VERSION,
  webhookSettings,
  workerSettings,
} from "../settings.js";
import { untilStopped } from "../until-stopped.js";

/** A sale opens with everybody connecting at once. The kernel may cap this lower. */
const BACKLOG = 8192;

export function serve({ jobs, keys }: { jobs: boolean; keys: boolean }): Promise<void> {
  // On a large machine V8 lets garbage grow to three times what is live, which in a rush doubles the process.
  setFlagsFromString("--heap-growing-percent=30");
  const settings = listenSettings({ needsKeys: keys });
  const lingerMs = drainMs(settings.host);
  const logger = createLogger("info");
  let isTerminated = false;
  process.once("SIGTERM", () => {
    isTerminated = true;
  });
  return untilStopped(async (cleanUp, signal) => {
    const gateway = await openGateway(jobs, logger, cleanUp);
    await listen(gateway, { ...settings, isStopping: () => signal.aborted }, logger, cleanUp);
    cleanUp.add(async () => {
      // Whoever presses Ctrl-C wants it to stop now.
      if (isTerminated && lingerMs > 0) {
        logger.info(`Unready, and serving for ${lingerMs} ms more.`);
        await sleep(lingerMs);
      }
      logger.info("Stopping: answering the requests under way.");
    });
  });
}

export function worker(): Promise<void> {
  const settings = workerSettings();
  const logger = createLogger("info");
  return untilStopped(async (cleanUp) => {
    const gateway = await openGateway(true, logger, cleanUp);
    if (settings) {
      const app = await createWorkerServer({ ...settings, gateway, logger });
      cleanUp.add(() => app.close());
      await bind(app, { host: settings.host, port: settings.port }, "");
    }
    logger.info("Running the jobs.");
  });
}

async function openGateway(jobs: boolean, logger: Logger, cleanUp: CleanUp): Promise<Gateway> {
  const redis = redisUrl();
  const gateway = await createGateway({ mysql: mysqlUrl(), redis, jobs, logger, webhooks: webhookSettings() });
  cleanUp.add(() => gateway.close());
  if (!redis) logger.warn("REDIS_URL is not set, so there is no gate, counter or rebalancer. Sales stay exact.");
  return gateway;
}

/** Returns the service's address, and that for buyers' browsers if there is one. */
export async function listen(
  gateway: Gateway,
  settings: ListenSettings & Pick<ServerOptions, "isStopping">,
  logger: Logger,
  cleanUp: CleanUp,
): Promise<{ address: string; publicAddress: string | null }> {
  const { host, port, publicHost, publicPort, tls } = settings;
  const app = await createServer({ ...settings, gateway, logger, version: VERSION });
  cleanUp.add(() => app.close());
  const address = await bind(app, { host, port }, "");
  if (publicPort === undefined) return { address, publicAddress: null };

  const publicApp = await createPublicServer({ gateway, logger, tls, origins: settings.publicOrigins });
  cleanUp.add(() => publicApp.close());
  const listenTextResolver = (at: string): string => `Buyers' pages are at ${at}/wait/{token}`;
  const options = { host: publicHost, port: publicPort, listenTextResolver };
  return { address, publicAddress: await bind(publicApp, options, "STOCKGATE_PUBLIC_") };
}

/** `prefix` is that of the variables from which the host and the port came. */
async function bind(app: FastifyInstance, options: { host: string; port: number }, prefix: string): Promise<string> {
  const { host, port } = options;
  try {
    return await app.listen({ ...options, backlog: BACKLOG });
  } catch (error) {
    const code = codeOf(error);
    if (code === "EADDRINUSE") throw new Error(`Port ${port} is in use. Set ${prefix}PORT to another.`);
    throw new Error(`Cannot listen on ${host}:${port} (${code}). Check ${prefix}HOST and ${prefix}PORT.`);
  }
}
