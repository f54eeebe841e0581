import { hash } from "node:crypto";
import { sql } from "drizzle-orm";
import type { Logger } from "../../../platform/logger.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { type Query, select, write } from "../../../platform/mysql/query.js";
import { transact } from "../../../platform/mysql/transaction.js";
import {
  addConsumer,
  CURRENT_FIRST,
  deleteConsumer,
  GIVEN_NAME,
  IS_RUNNING,
  inMs,
  rowOf,
} from "../consumer-queries.js";
import type { ConsumerId, WebhookSettings } from "../consumers.js";
import { register } from "../follow.js";
import { lockMark } from "../marks.js";
import { deleteSetAside, findPositions, handOverSetAside } from "../set-aside-queries.js";
import { consumers } from "../tables.js";

// A target is a URL with the types that it wants. Processes can give one name several, as they do during a deploy, and
// with one cursor each would skip the others' events. So each target has a row, which begins where the name stands.

export const TEND_EVERY_MS = 5000;
const RUNNING_FOR_MS = 3 * TEND_EVERY_MS;
/** A target that comes back within this time has missed nothing. */
const REMEMBERED_MS = 24 * 3_600_000;
const REGISTER_TIMEOUT_MS = 30_000;
/** No name that a user gives has a control character. */
const FORK_MARK = "\x1f";

type Row = { name: string; target: string | null; position: number; isRunning: number; isForgotten: number };

function findTargets(webhook: string): Query<Row[]> {
  return select(
    sql`select name, target, position, ${IS_RUNNING} as isRunning, running_until < ${inMs(-REMEMBERED_MS)} as isForgotten
      from ${consumers} where kind = 'webhook' and ${GIVEN_NAME} = ${webhook}
      order by ${CURRENT_FIRST}`,
    (row: Row) => row,
  );
}

function digestOf({ name, url, types }: WebhookSettings): string {
  const address = new URL(url);
  address.password = "";
  return hash("sha256", JSON.stringify([name, address, [...new Set(types)].sort()])).slice(0, 16);
}

export function markRunning(row: ConsumerId, forMs: number): Query<void> {
  return write(sql`update ${consumers} set running_until = ${inMs(forMs)} where ${rowOf(row)}`);
}

/** Returns the id of the target's row. An endpoint that had answered 410 is tried again. */
export async function registerTarget(pool: ConnectionPool, settings: WebhookSettings): Promise<ConsumerId> {
  const [id, target] = [{ kind: "webhook", name: settings.name } as const, digestOf(settings)];
  if ((await pool.one(findTargets(id.name))).length === 0) await register(pool, id, settings.from ?? "now");
  const row = await transact(pool, { timeoutMs: REGISTER_TIMEOUT_MS }, async (session) => {
    // So processes register in turn, and no prune passes a cursor while it is being copied.
    const [, rows] = await session.all([lockMark("pruned"), findTargets(id.name)]);
    const [current] = rows;
    if (!current) return null;
    const known = rows.find((each) => each.target === target) ?? rows.find((each) => each.target === null);
    const own = { ...id, name: known?.name ?? `${FORK_MARK}${target}` };
    await session.all([
      known ? write(null) : addConsumer(own, current.position),
      write(sql`update ${consumers} set target = ${target}, fork_of = nullif(${id.name}, name), is_gone = 0
        where ${rowOf(own)}`),
      markRunning(own, RUNNING_FOR_MS),
    ]);
    return own;
  });
  // Without a row, the name has just been removed, and its follower will say so.
  return row ?? id;
}

/** Shows that the target still runs, and takes over from those of its name that do not. */
export async function tendTarget(
  pool: ConnectionPool,
  { name: webhook, types }: WebhookSettings,
  own: ConsumerId,
  logger: Logger,
): Promise<void> {
  const forgotten = await transact(pool, { timeoutMs: TEND_EVERY_MS }, async (session) => {
    const [, rows] = await session.all([markRunning(own, RUNNING_FOR_MS), findTargets(webhook)]);
    const dropped: { cursor: string; setAside: number }[] = [];
    if (!rows.some(({ name }) => name === own.name)) return dropped;
    for (const { name, position, isForgotten } of rows.filter(({ isRunning }) => !isRunning)) {
      await session.all(handOverSetAside(name, own.name, isForgotten ? "all" : "resending", types ?? null));
      if (!isForgotten || (await session.one(deleteConsumer({ ...own, name }))) === 0) continue;
      const unwanted = await session.one(findPositions(name, null));
      await session.all(unwanted.map((each) => deleteSetAside(name, each)));
      dropped.push({ cursor: String(position), setAside: unwanted.length });
    }
    return dropped;
  });
  for (const { cursor, setAside } of forgotten) {
    const message =
      `The webhook "${webhook}" has forgotten a URL and types that no process has run for a day. ` +
      `They will not be sent the events after ${cursor}. Set-aside events of other types that were dropped: ${setAside}.`;
    logger.warn({ webhook, cursor, setAside }, message);
  }
}
