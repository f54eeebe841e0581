import { Engine } from "../../src/engine/engine.js";
import { sleep } from "../../src/engine/ports.js";
import { HAND_BACK_PAUSE_MS, handBack } from "../../src/features/items/allocations.js";
import { QUEUES_PAUSE_MS, serveQueues } from "../../src/features/queues/serve-queues.js";
import { QUEUES } from "../../src/features/queues/tables.js";
import { expireHolds, SWEEP_PAUSE_MS } from "../../src/features/sales/expire-holds.js";
import { PlanCache } from "../../src/features/seats/plan-cache.js";
import { StockgateError } from "../../src/ledger/errors.js";
import { toStockgateError } from "../../src/ledger/failure.js";
import { WriterFailure } from "../../src/ledger/writers.js";
import { send } from "./calls.js";
import { presenceOf, storeOf } from "./mysql/store.js";
import { Process } from "./process.js";
import { redisPortsOf } from "./redis/ports.js";

const observer = { onAnswer() {}, onRound() {}, onCounterWrong() {} };

/** A real engine on the twins, with its jobs. It is started again whenever it is killed. */
export class Gateway {
  constructor(world, name, { maxWaiting, hasRedis, hasWriter }) {
    Object.assign(this, { world, name, maxWaiting, hasRedis, hasWriter });
    this.#start();
  }

  /** Makes the call and records it. `wish` has the fields of the checker's calls. */
  call(wish) {
    const { history, scheduler } = this.world;
    const { process, engine } = this;
    const call = history.begin(wish, this.name);
    return new Promise((resolve) => {
      const end = (answer) => {
        if (!history.open.has(call)) return;
        if (process.onDeath.delete(hangUp)) process.callCount -= 1;
        history.end(call, answer);
        resolve(call);
      };
      const hangUp = () => end({ code: "no_reply" });
      const fail = (error) =>
        error instanceof WriterFailure
          ? end({ code: "writer_failed" })
          : end(error instanceof StockgateError ? error : { code: `thrown: ${error.stack}` });
      if (process.isDead) return end({ code: "not_accepted" });
      process.onDeath.add(hangUp);
      process.callCount += 1;
      scheduler.after(0, () => send(engine, wish).then(end, fail), process);
    });
  }

  /** Starts a new process, while the old one answers its calls, hands over and exits. */
  replace() {
    const { process, engine, world } = this;
    process.isReplaced = true;
    this.#start();
    const close = async () => {
      do await sleep(process.clock, 1);
      while (process.callCount > 0);
      await engine.close();
      process.kill({ afterSending: true, closesSockets: true });
    };
    world.scheduler.after(0, close, process);
    return true;
  }

  #start() {
    const { world, name } = this;
    const process = new Process(world, name);
    const store = storeOf(process, this.hasWriter ? ["orders"] : []);
    const ports = {
      clock: process.clock,
      random: process.random,
      store,
      plans: new PlanCache(store),
      presence: presenceOf(process),
      redis: this.hasRedis ? redisPortsOf(process) : null,
      observer,
      onShardRanDry: (item) => world.onShardRanDry?.(item),
    };
    Object.assign(this, { process, engine: new Engine(ports, world.rulebook, this.maxWaiting) });
    process.onDeath.add(() => {
      const downMs = world.dice.spread(5, 500);
      world.history.excuse("dead", downMs, name);
      world.history.excuseHolds(downMs);
      if (!process.isReplaced) world.scheduler.after(downMs, () => this.#start());
    });
    void this.#repeat(this.engine, expireHolds, SWEEP_PAUSE_MS);
    void this.#repeat(
      this.engine,
      async (engine, signal) => world.hasQueues && serveQueues(engine, signal, () => openQueues(engine)),
      QUEUES_PAUSE_MS,
    );
    const pool = { one: async () => world.mysql.findDueAllocations() };
    void this.#repeat(this.engine, (engine, signal) => handBack(pool, engine, signal), HAND_BACK_PAUSE_MS);
  }

  async #repeat(engine, job, pauseMs) {
    const { signal } = new AbortController();
    for (;;) {
      await job(engine, signal).catch((error) => {
        if (toStockgateError(error).code === "internal") this.world.history.errors.push(error);
      });
      await sleep(engine.ports.clock, pauseMs);
    }
  }
}

async function openQueues(engine) {
  const scan = { name: "open", equal: { isFinished: [false] }, orderBy: ["name"], limit: 1000 };
  const { found } = await engine.ports.store.read([], [{ index: QUEUES, keys: [], scan }]);
  return found[0].rows.map(({ name }) => name);
}
