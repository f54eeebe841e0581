import type { VNode } from "preact";
import { get, type Problem } from "../data/api.js";
import { type Reading, usePoll } from "../data/poll.js";
import type { Watch } from "../data/watch-fleet.js";
import { type Label, Pill } from "../parts/card.js";

type Readiness = "ready" | "stopping" | "no_writes";

const MYSQL_UNKNOWN: Label = ["plain", "MySQL unknown"];

/** A gateway that is stopping says so without asking MySQL. */
const readReadiness = (): Promise<Readiness> =>
  get("readyz").then(
    () => "ready",
    (problem: Problem) => {
      if (problem.code !== "unavailable") throw problem;
      return problem.message.includes("stopping") ? "stopping" : "no_writes";
    },
  );

/** What is known of MySQL and Redis is known through the gateway, and is unknown without it. */
function labelsOf({ stale, members }: Watch, ready: Reading<Readiness>): Label[] {
  const breaker = members[0]?.breaker;
  if (stale || breaker === undefined)
    return [MYSQL_UNKNOWN, ["plain", "Redis unknown"], stale ? ["bad", "Gateway is silent"] : ["plain", "Connecting"]];
  const redis: Label = breaker
    ? breaker.open
      ? ["bad", "Redis is away"]
      : ["good", "Redis is up"]
    : ["plain", "No Redis"];
  if (ready.data === "stopping") return [MYSQL_UNKNOWN, redis, ["warn", "Gateway is stopping"]];
  if (ready.data === "no_writes") return [["bad", "MySQL takes no writes"], redis, ["bad", "Not selling"]];
  if (ready.data && !ready.stale) return [["good", "MySQL is up"], redis, ["good", "Live"]];
  return [MYSQL_UNKNOWN, redis, ["plain", "Checking"]];
}

export function Servers({ watch }: { watch: Watch }): VNode {
  return (
    <p class="servers" role="status">
      {labelsOf(watch, usePoll("ready", 1000, readReadiness)).map((label, index) => (
        <Pill key={index} label={label} />
      ))}
    </p>
  );
}
