import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import { byOf } from "../domain/attribution.js";
import { aliasFrom, type EndingInput, type EraseResult, isAlias, stillLive } from "../domain/ending.js";
import { invalidRequest } from "../domain/errors.js";
import { isLive } from "../domain/queues/entries.js";
import { announce } from "../feed/announce.js";
import { subjectOf } from "../feed/batches.js";
import type { Pace } from "../feed/pace.js";
import { type Query, query, select, write } from "../mysql/query.js";
import { deleteByKey } from "../store/by-key.js";
import { erasures, reservations } from "../store/schema.js";
import { countEvents, eraseEvents, eraseSetAside } from "./erase-events.js";
import { eraseEntry, eraseReservations, eraseTotals, findEntriesOf, findTotalsOf } from "./erase-rows.js";
import { itemsBehind, reservationsOf } from "./walk.js";

const newAlias = (): string => aliasFrom(randomBytes(16).toString("hex"));

function countReservations(userId: string): Query<{ all: number; held: number }> {
  return query(
    sql`select count(*) as \`all\`, count(if(status = 'held', 1, null)) as held
      from ${reservations} force index (sg_reservations_user_key) where user_id = ${userId}`,
    (rows) => (rows as [{ all: number; held: number }])[0],
  );
}

/**
 * The user's rows go to a random alias, so every figure stays as it is. Until the end a digest of the id leads to the
 * alias, by which another run finds the events of the reservations that this one has renamed.
 */
export async function eraseUser(pace: Pace, userId: string, input: EndingInput): Promise<EraseResult> {
  if (isAlias(userId)) throw invalidRequest("userId", "is the alias of a user who has been erased");
  const [before, entries] = [await pace.read(countReservations(userId)), await pace.read(findEntriesOf(userId))];
  const live = entries.find(isLive);
  if (before.held > 0) return stillLive("The user has a live hold. Release it, or wait for it to end.");
  if (live) return stillLive(`The user has a live entry in the queue "${live.queue}". Have them leave it first.`);
  if (input.dryRun)
    return { ok: true, reservations: before.all, entries: entries.length, events: await countEvents(pace, userId) };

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
  for await (const page of reservationsOf(pace, { userId })) {
    const items = await itemsBehind(pace.pool, page);
    done.reservations += await pace.transact((session) => eraseReservations(session, page, items, alias));
  }
  for (const itemId of await pace.read(findTotalsOf(userId)))
    await pace.transact((session) => eraseTotals(session, itemId, userId));
  // An alias for each, since a user who has joined again since an earlier run would have two rows under one.
  for (const entry of entries) done.entries += await pace.transact((session) => eraseEntry(session, entry, newAlias()));
  done.events = await eraseEvents(pace, userId, alias);
  await eraseSetAside(pace, userId, alias);

  const [after, entriesAfter] = [await pace.read(countReservations(userId)), await pace.read(findEntriesOf(userId))];
  if (after.all + entriesAfter.length > 0)
    return {
      ok: false,
      code: "busy",
      message: "The user was active meanwhile, and is erased only in part. Make the same call again.",
    };
  await pace.transact(async (session) => {
    const [, { all }] = await session.all([
      deleteByKey(erasures, ["user_digest"], [[digest]]),
      countReservations(alias),
    ]);
    if (all + done.entries + done.events > 0)
      await announce(session, { type: "user.erased", data: { alias, ...byOf(input) } });
  });
  return { ok: true, ...done };
}
