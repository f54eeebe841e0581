import { listConsumers } from "../../features/feed/consumer-status.js";
import type { ConsumerStatus } from "../../features/feed/consumers.js";
import { titleOf } from "../../features/feed/follow.js";
import { codeOf } from "../../ledger/errors.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { Unreadable } from "../lock-waits/unreadable.js";
import { advice, type Finding } from "./finding.js";

/** ops/alerts.yml has the same limit. */
const STALLED_MS = 60_000;

function* examine(status: ConsumerStatus): Iterable<Finding> {
  const { kind, behind, stalledMs, failures, lastFailure, setAside } = status;
  const title = titleOf(status);
  if (failures > 0 && lastFailure) {
    yield advice(
      `${title} is stuck. Events waiting: ${behind}. Failures in a row: ${failures}. The last: ${lastFailure.message}`,
      kind === "webhook"
        ? "Repair its endpoint. It then goes on by itself, or after a 410 when a process with it next starts."
        : "Repair its callback. It then goes on by itself.",
    );
  } else if (stalledMs > STALLED_MS) {
    yield advice(
      `${title} has not moved for ${Math.round(stalledMs / 1000)} s. Events waiting: ${behind}.`,
      `Start a process that runs it. If it is no longer used, run \`stockgate ${kind}s remove\` with its name.`,
    );
  }
  if (setAside > 0) {
    yield advice(
      `${title} has given up on events that its endpoint kept refusing. Set aside: ${setAside}.`,
      "See them with `stockgate webhooks list`, repair the endpoint, and run `stockgate webhooks resend`.",
    );
  }
}

export async function checkConsumers(pool: ConnectionPool): Promise<Finding[]> {
  try {
    return (await listConsumers(pool)).flatMap((status) => [...examine(status)]);
  } catch (error) {
    // The check of migrations reports this.
    if (codeOf(error) === "ER_NO_SUCH_TABLE") return [];
    if (codeOf(error) !== "ER_TABLEACCESS_DENIED_ERROR") throw error;
    throw new Unreadable("The MySQL user lacks a privilege: GRANT SELECT on the database.");
  }
}
