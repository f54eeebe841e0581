import { sql } from "drizzle-orm";
import type { Claim } from "../../ledger/item.js";
import { route } from "../../ledger/routing.js";
import { list, type Query, select, uuidBytes } from "../../platform/mysql/query.js";
import { subjectOf } from "../feed/batches.js";
import { eventSubjects } from "../feed/tables.js";
import { findTiers } from "../items/item-queries.js";
import { items } from "../items/tables.js";
import type { StoredReservation } from "../sales/reservation.js";
import { itemIdsOf } from "../sales/reservation.js";
import { payBacks } from "../support/tables.js";
import { isPrunable } from "./commands/prune.js";
import { deleteItems, pruneNotes } from "./leftovers.js";
import { isGiver, pruneGivers } from "./prune-givers.js";
import type { Pruned } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, itemsBehind, reservationsOf } from "./walk.js";

/** `upTo` is the position of the last event that is, or would be, pruned. */
export type Cut = { before: string; upTo: number; dryRun: boolean };

const findArchived = select(
  sql`select id from ${items} where live_sku is null order by id`,
  (row: { id: number }) => row.id,
);

/** Those with a payment to pay back, or with an event that stays. Erasure finds such events through their reservation. */
function findStillNeeded(seen: readonly StoredReservation[], upTo: number): Query<string[]> {
  const ids = list(seen.map(({ id }) => uuidBytes(id)));
  const subjects = list(seen.flatMap(({ id }) => subjectOf.reservation(id)));
  return select(
    sql`select lower(hex(reservation_id)) as id from ${payBacks} where reservation_id in (${ids})
      union select lower(hex(subject)) from ${eventSubjects} where subject in (${subjects}) and position > ${upTo}`,
    (row: { id: string }) => row.id,
  );
}

export async function pruneArchive(work: LongWork, cut: Cut): Promise<Pick<Pruned, "reservations" | "items">> {
  const { pace } = work;
  const [deleted, counted] = [{ reservations: 0, items: 0 }, new Set<number>()];
  const [givers, goneGifts] = [new Map<string, StoredReservation>(), new Set<string>()];
  async function remove(some: StoredReservation[]): Promise<number> {
    const results = cut.dryRun ? null : await changeEach(work, some, { kind: "pruneReservation", before: cut.before });
    const removed = some.filter((_, at) => !results || (results[at]?.ok && results[at].count > 0));
    for (const { id, transfer } of removed) {
      givers.delete(id);
      // A dry run leaves their rows, which must not keep their givers.
      if (transfer && cut.dryRun) goneGifts.add(id);
    }
    return removed.length;
  }
  let emptied: number[] = [];
  for (const itemId of await pace.read(findArchived)) {
    let isEmpty = true;
    for await (const page of reservationsOf(pace, { itemId })) {
      const behind = await itemsBehind(pace.pool, page);
      const needed = new Set(await pace.read(findStillNeeded(page, cut.upTo)));
      const claimsOf = (stored: StoredReservation): Claim[] =>
        [route(stored, behind)].flat().filter((each) => "item" in each);
      const old = page.filter(
        (each) =>
          !subjectOf.reservation(each.id).some((subject) => needed.has(subject.toString("hex"))) &&
          claimsOf(each).length > 0 &&
          isPrunable(each, claimsOf(each), cut.before),
      );
      // A giver waits for its gifts, which may come later in the walk.
      for (const giver of old.filter(isGiver)) givers.set(giver.id, giver);
      const others = old.filter((each) => !isGiver(each));
      const gone = await remove(others);
      isEmpty &&= old.length === page.length && gone === others.length;
      // A dry run meets a cart again under each of its items.
      deleted.reservations +=
        gone - others.filter((each) => claimsOf(each).some(({ item }) => counted.has(item.id))).length;
    }
    if (cut.dryRun) counted.add(itemId);
    if (isEmpty) emptied.push(itemId);
  }
  await pruneGivers(work, givers, goneGifts, async (some) => {
    deleted.reservations += await remove(some);
  });
  const kept = new Set([...givers.values()].flatMap(({ lines }) => itemIdsOf(lines)));
  emptied = emptied.filter((id) => !kept.has(id));
  // A pool must outlast its tiers, so those go first.
  const gone: number[] = [];
  for (let before = -1; before < gone.length; ) {
    before = gone.length;
    for (const itemId of emptied.filter((id) => !gone.includes(id))) {
      if ((await pace.read(findTiers([itemId]))).every(({ settings }) => gone.includes(settings.id))) gone.push(itemId);
    }
  }
  if (!cut.dryRun) await deleteItems(pace, gone);
  if (!cut.dryRun && deleted.reservations + gone.length > 0) await pruneNotes(pace, gone);
  return { ...deleted, items: gone.length };
}
