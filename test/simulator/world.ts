import { Dice } from "./dice.js";
import { Storm } from "./faults/storm.js";
import { History } from "./history.js";
import { Database } from "./mysql/database.js";
import { RedisServer } from "./redis/server.js";
import { Scheduler } from "./scheduler.js";
import { watchRulebook } from "./watch-rulebook.js";

const showCollections = (_, value) => (value instanceof Map || value instanceof Set ? [...value] : value);

/** All that one run's processes share. With `trace`, a line for each step is added to that list. */
export function createWorld(seed, trace = null) {
  const [scheduler, dice] = [new Scheduler(), new Dice(seed)];
  const slowestMs = dice.spread(0.5, 8);
  const note = (who, what, details) => {
    const time = new Date(scheduler.date).toISOString().slice(14, -1);
    trace.push(`${time} ${who} ${what} ${JSON.stringify(details, showCollections) ?? ""}`);
  };
  const world = {
    scheduler,
    dice,
    processCount: 0,
    gateways: [],
    decided: new Set(),
    latency: () => dice.between(0.05, slowestMs),
    /** Null unless tracing. Call it as `note?.()`, and its arguments cost nothing either. */
    note: trace && note,
  };
  world.rulebook = watchRulebook(world.decided);
  world.history = new History(world);
  world.storm = new Storm(world);
  world.mysql = new Database(world);
  world.redis = new RedisServer(world);
  return world;
}
