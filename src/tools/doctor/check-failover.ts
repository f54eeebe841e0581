import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { findMembers } from "../../platform/mysql/group.js";
import { findReplicaThreads, type Settings } from "../common/server-queries.js";
import { requirePerformanceSchema } from "../lock-waits/unreadable.js";
import { advice, danger, type Finding } from "./finding.js";

const NEVER_MS = 2 ** 32 - 1;
const LEAST_MEMBERS = 3;
const LONGEST_ALONE_SECONDS = 10;

/** Whether a failover from this server would keep every answered sale, and read no stale row. */
export async function checkFailover(pool: ConnectionPool, variables: Settings): Promise<Finding[]> {
  const role = ["source", "master"].find((name) => variables[`rpl_semi_sync_${name}_enabled`] === "ON");
  // A group elects only its own members, so its other replicas have no part in a failover.
  const members = variables.group_replication_group_name ? await pool.one(findMembers) : [];
  if (members.length > 0) return [...checkGroup(variables, members.filter(({ state }) => state === "ONLINE").length)];
  if (role) return [...checkSemiSync(variables, role)];
  const replicas = await pool.read(async (session) => {
    await requirePerformanceSchema(session);
    return session.one(findReplicaThreads);
  });
  if (replicas.length === 0) return [];
  return [
    danger(
      "This server's replicas are asynchronous. A failover to one loses the last sales, and their units sell again.",
      "Use Group Replication, or SET PERSIST rpl_semi_sync_source_enabled = ON with semi-synchronous replicas.",
    ),
  ];
}

function* checkGroup(variables: Settings, online: number): Generator<Finding> {
  if (variables.group_replication_single_primary_mode === "OFF") {
    yield danger(
      "The group has several primaries. Row locks do not reach from one to another, so each reads stale stock.",
      "SELECT group_replication_switch_to_single_primary_mode();",
    );
  }
  if (variables.group_replication_consistency === "EVENTUAL") {
    yield danger(
      "group_replication_consistency is EVENTUAL, so a new primary answers from stale rows until it has caught up.",
      "On every member: SET PERSIST group_replication_consistency = 'BEFORE_ON_PRIMARY_FAILOVER';",
    );
  }
  const aloneSeconds = Number(variables.group_replication_unreachable_majority_timeout);
  if (aloneSeconds === 0 || aloneSeconds > LONGEST_ALONE_SECONDS) {
    yield danger(
      `group_replication_unreachable_majority_timeout is ${aloneSeconds}, so a primary that is cut off goes on answering from stale rows.`,
      "On every member: SET PERSIST group_replication_unreachable_majority_timeout = 5;",
    );
  }
  if (variables.group_replication_exit_state_action === "OFFLINE_MODE") {
    yield advice(
      "An expelled member stays in offline mode after it has rejoined, so nothing sells if it is then elected.",
      "On every member: SET PERSIST group_replication_exit_state_action = 'READ_ONLY';",
    );
  }
  if (online < LEAST_MEMBERS)
    yield advice(
      `Members online: ${online}. Sales stop if one more is lost.`,
      `Bring the group up to ${LEAST_MEMBERS}.`,
    );
}

/** Older servers have the plug-in under other names. */
function* checkSemiSync(variables: Settings, role: string): Generator<Finding> {
  const [timeout, waitsAlone, waitPoint] = [
    "timeout",
    `wait_no_${role === "source" ? "replica" : "slave"}`,
    "wait_point",
  ].map((name) => `rpl_semi_sync_${role}_${name}`) as [string, string, string];
  const lapses = "replication goes on asynchronously, and a failover then loses sales.";
  if (Number(variables[timeout]) < NEVER_MS)
    yield danger(
      `After ${variables[timeout]} ms without a replica, ${lapses}`,
      `SET PERSIST ${timeout} = ${NEVER_MS};`,
    );
  if (variables[waitsAlone] === "OFF")
    yield danger(`When no replica is connected, ${lapses}`, `SET PERSIST ${waitsAlone} = ON;`);
  if (variables[waitPoint] !== "AFTER_SYNC") {
    yield danger(
      "A retry can see a sale before any replica has it, and a failover then loses that sale.",
      `SET PERSIST ${waitPoint} = 'AFTER_SYNC';`,
    );
  }
}
