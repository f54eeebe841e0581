import { GATEWAY_FAULTS } from "./faults/gateway.js";
import { LOAD_FAULTS } from "./faults/load.js";
import { MYSQL_FAULTS } from "./faults/mysql.js";
import { OWNER_FAULTS } from "./faults/owner.js";
import { QUEUE_FAULTS } from "./faults/queues.js";
import { REDIS_FAULTS } from "./faults/redis.js";
import { sleep } from "./helpers.js";

export const FAULTS = {
  ...REDIS_FAULTS,
  ...GATEWAY_FAULTS,
  ...OWNER_FAULTS,
  ...QUEUE_FAULTS,
  ...MYSQL_FAULTS,
  ...LOAD_FAULTS,
};

/** Injects the named faults one after another into the running sale, each with a scarce item that is new. */
export async function runFaults(stage, names, report = (_fault) => {}) {
  for (const name of names) {
    const [from, measured] = [Date.now(), stage.figures.length];
    await stage.restock();
    await sleep(stage.random.below(150));
    await FAULTS[name](stage).catch((cause) => {
      throw new Error(`${name}: ${cause.message}`, { cause });
    });
    const figures = stage.figures.slice(measured).map((figure) => Object.assign(figure, { fault: name }));
    report({ name, from, tookMs: Date.now() - from, figures });
  }
}
