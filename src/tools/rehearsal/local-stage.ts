import { QUEUES_PAUSE_MS, serveQueues } from "../../features/queues/serve-queues.js";
import { startGateway } from "../../gateway/create-gateway.js";
import { addressOf, toDriverOptions } from "../../platform/mysql/target.js";
import { startSweep } from "../../platform/repeat.js";
import type { Stage } from "./stage.js";

/** A gateway in this process. It runs no jobs, since they would act on real items. */
export async function localStage(mysql: string, redis: string | undefined): Promise<Stage> {
  const { gateway, engine } = await startGateway({ mysql, redis, jobs: false });
  const options = toDriverOptions(mysql);
  const job = { name: "The job of the rehearsal's queue", pauseMs: QUEUES_PAUSE_MS, logger: console };
  return {
    ...gateway,
    target: `a gateway of its own, on MySQL at ${addressOf(options)}/${options.database}`,
    serveQueue: (name) => startSweep((signal) => serveQueues(engine, signal, [name]), job),
  };
}
