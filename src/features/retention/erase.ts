import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import { invalidRequest } from "../../ledger/errors.js";
import { byOf } from "../../ledger/events.js";
import { stillLive } from "../../ledger/refusals.js";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { type Query, select, write } from "../../platform/mysql/query.js";
import { announce } from "../feed/announce.js";
import { subjectOf } from "../feed/batches.js";
import type { Pace } from "../feed/pace.js";
import { readSalt } from "../feed/salt.js";
import { isLive } from "../queues/entries.js";
import { ENTRIES, entries, queues } from "../queues/tables.js";
import type { StoredEntry } from "../queues/types.js";
import { holdersOf } from "../sales/limits.js";
import { findTotalsOf } from "../sales/storage/rows.js";
import type { EraseEntry, EraseTotal } from "./commands/erase.js";
import { countEvents, eraseEvents, eraseSetAside } from "./erase-events.js";
import { erasures } from "./tables.js";
import { aliasFrom, type EndingInput, type EraseResult, isAlias } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, countOf, reservationsOf, runSteps } from "./walk.js";

const newAlias = (): string => aliasFrom(randomBytes(16).toString("hex"));

async function countReservations(pace: Pace, userId: string): Promise<{ all: number; held: number }> {
  const counts = { all: 0, held: 0 };
  for await (const page of reservationsOf(pace, { userId })) {
    counts.all += page.length;
    counts.held += page.filter(({ status }) => status === "held").length;
  }
  return counts;
}

/** No index begins with the user, so it looks for them under each queue. */
function findEntriesOf(userId: string): Query<StoredEntry[]> {
  const statement = sql`select entry.* from ${queues} as queue straight_join ${entries} as entry force index (primary)
    on entry.queue = queue.name and entry.user_id = ${userId}`;
  return select(statement, layoutOf(ENTRIES).read);
}

/**
 * The user's rows go to a random alias, so every figure stays as it is. Until the end a digest of the id leads to the
 * alias, by which another run finds the events of the reservations that this one has renamed.
 */
export async function eraseUser(work: LongWork, userId: string, input: EndingInput): Promise<EraseResult> {
  const { pace } = work;
  if (isAlias(userId)) throw invalidRequest("userId", "is the alias of a user who has been erased");
  const [before, entries] = [await countReservations(pace, userId), await pace.read(findEntriesOf(userId))];
  const live = entries.find(isLive);
  if (before.held > 0) return stillLive("The user has a live hold. Release it, or wait for it to end.");
  if (live) return stillLive(`The user has a live entry in the queue "${live.queue}". Have them leave it first.`);
  if (input.dryRun)
    return { ok: true, reservations: before.all, entries: entries.length, events: await countEvents(work, userId) };

  const digest = subjectOf.entriesOf(userId);
  const [, [alias = ""]] = await pace.transact((session) =>
    session.all([
      write(
        sql`insert into ${erasures} (user_digest, alias) values (${digest}, ${newAlias()}) on duplicate key update alias = alias`,
      ),
      select(sql`select alias from ${erasures} where user_digest = ${digest}`, (row: { alias: string }) => row.alias),
    ]),
  );
  const done = { reservations: 0, entries: 0, events: 0 };
  const holders = new Set([userId]);
  for await (const page of reservationsOf(pace, { userId })) {
    for (const holder of page.flatMap(holdersOf)) holders.add(holder);
    done.reservations += countOf(await changeEach(work, page, { kind: "eraseReservation", of: userId, alias }));
  }
  const salt = await pace.pool.one(readSalt);
  for (const holder of holders) {
    const totalOf = (itemId: number): EraseTotal => ({
      kind: "eraseTotal",
      userId: holder,
      lines: [{ sku: "", quantity: 0, itemId }],
    });
    await runSteps(work, (await pace.read(findTotalsOf(salt, holder))).map(totalOf));
  }
  // An alias for each, since a user who has joined again since an earlier run would have two rows under one.
  const erasing = entries.map(
    ({ queue }): EraseEntry => ({ kind: "eraseEntry", skus: [], queue, userId, alias: newAlias() }),
  );
  done.entries = countOf(await runSteps(work, erasing));
  done.events = await eraseEvents(work, userId, alias);
  await eraseSetAside(pace, userId, alias);

  const [after, entriesAfter] = [await countReservations(pace, userId), await pace.read(findEntriesOf(userId))];
  if (after.all + entriesAfter.length > 0)
    return {
      ok: false,
      code: "busy",
      message: "The user was active meanwhile, and is erased only in part. Make the same call again.",
    };
  const { all } = await countReservations(pace, alias);
  await pace.transact(async (session) => {
    await session.one(deleteByKey(erasures, ["user_digest"], [[digest]]));
    if (all + done.entries + done.events > 0)
      await announce(session, { type: "user.erased", data: { alias, ...byOf(input) } });
  });
  return { ok: true, ...done };
}
