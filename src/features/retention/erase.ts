import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import { invalidRequest } from "../../ledger/errors.js";
import { byOf } from "../../ledger/events.js";
import { stillLive } from "../../ledger/refusals.js";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { type Query, query, select, write } from "../../platform/mysql/query.js";
import { announce } from "../feed/announce.js";
import { subjectOf } from "../feed/batches.js";
import { items } from "../items/tables.js";
import { isLive } from "../queues/entries.js";
import { ENTRIES, entries, queues } from "../queues/tables.js";
import type { StoredEntry } from "../queues/types.js";
import { reservations, userTotals } from "../sales/storage/tables.js";
import type { EraseEntry } from "./commands/erase.js";
import { countEvents, eraseEvents, eraseSetAside } from "./erase-events.js";
import { erasures } from "./tables.js";
import { aliasFrom, type EndingInput, type EraseResult, isAlias } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, countOf, reservationsOf, runSteps } from "./walk.js";

const newAlias = (): string => aliasFrom(randomBytes(16).toString("hex"));

function countReservations(userId: string): Query<{ all: number; held: number }> {
  return query(
    sql`select count(*) as \`all\`, count(if(status = 'held', 1, null)) as held
      from ${reservations} force index (sg_reservations_user_key) where user_id = ${userId}`,
    (rows) => (rows as [{ all: number; held: number }])[0],
  );
}

// No index begins with the user, so these two look for them under each queue, and under each item.
function findEntriesOf(userId: string): Query<StoredEntry[]> {
  const statement = sql`select entry.* from ${queues} as queue straight_join ${entries} as entry force index (primary)
    on entry.queue = queue.name and entry.user_id = ${userId}`;
  return select(statement, layoutOf(ENTRIES).read);
}

function findTotalsOf(userId: string): Query<string[]> {
  const statement = sql`select item.sku from ${items} as item straight_join ${userTotals} as total
    on total.item_id = item.id and total.user_id = ${userId}`;
  return select(statement, (row: { sku: string }) => row.sku);
}

/**
 * The user's rows go to a random alias, so every figure stays as it is. Until the end a digest of the id leads to the
 * alias, by which another run finds the events of the reservations that this one has renamed.
 */
export async function eraseUser(work: LongWork, userId: string, input: EndingInput): Promise<EraseResult> {
  const { pace } = work;
  if (isAlias(userId)) throw invalidRequest("userId", "is the alias of a user who has been erased");
  const [before, entries] = [await pace.read(countReservations(userId)), await pace.read(findEntriesOf(userId))];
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
  for await (const page of reservationsOf(pace, { userId })) {
    done.reservations += countOf(await changeEach(work, page, { kind: "eraseReservation", of: userId, alias }));
  }
  const skus = await pace.read(findTotalsOf(userId));
  await runSteps(
    work,
    skus.map((sku) => ({ kind: "eraseTotal" as const, sku, userId })),
  );
  // An alias for each, since a user who has joined again since an earlier run would have two rows under one.
  const erasing = entries.map(
    ({ queue }): EraseEntry => ({ kind: "eraseEntry", skus: [], queue, userId, alias: newAlias() }),
  );
  done.entries = countOf(await runSteps(work, erasing));
  done.events = await eraseEvents(work, userId, alias);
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
