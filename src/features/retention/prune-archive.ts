import { sql } from "drizzle-orm";
import type { Claim } from "../../ledger/item.js";
import { route } from "../../ledger/routing.js";
import { deleteByKey } from "../../platform/mysql/by-key.js";
import { list, type Query, select, uuidBytes } from "../../platform/mysql/query.js";
import type { Pace } from "../feed/pace.js";
import { eventBatches, eventSubjects } from "../feed/tables.js";
import { archiveSkuOf } from "../items/item-queries.js";
import { items } from "../items/tables.js";
import type { StoredReservation } from "../sales/reservation.js";
import { payments, reservations } from "../sales/storage/tables.js";
import { payBacks } from "../support/tables.js";
import { findTiers } from "./archive.js";
import { isPrunable } from "./commands/prune.js";
import { deleteLeftovers, findLeftovers, leftoversOf } from "./leftovers.js";
import type { Pruned } from "./types.js";
import type { LongWork } from "./walk.js";
import { changeEach, countOf, itemsBehind, pagesOf, ROWS_AT_ONCE, reservationsOf } from "./walk.js";

const PAYMENTS_AT_ONCE = 5000;

/** `upTo` is the position of the last event that is, or would be, pruned. */
export type Cut = { before: string; upTo: number; dryRun: boolean };

/** Tiers come before their pools, which must outlast them. */
const findArchived = select(
  sql`select id from ${items} where former_sku is not null order by json_length(pools) desc, id`,
  (row: { id: number }) => row.id,
);

/** Those with a payment to pay back, or with an event that stays. Erasure finds such events through their reservation. */
function findStillNeeded(seen: readonly StoredReservation[], upTo: number): Query<string[]> {
  const ids = list(seen.map(({ id }) => uuidBytes(id)));
  return select(
    sql`select bin_to_uuid(reservation_id) as id from ${payBacks} where reservation_id in (${ids})
      union select bin_to_uuid(subject) from ${eventSubjects} where subject in (${ids}) and position > ${upTo}`,
    (row: { id: string }) => row.id,
  );
}

export async function pruneArchive(work: LongWork, cut: Cut): Promise<Pick<Pruned, "reservations" | "items">> {
  const { pace } = work;
  const [deleted, counted] = [{ reservations: 0, items: 0 }, new Set<number>()];
  const emptied: number[] = [];
  for (const itemId of await pace.read(findArchived)) {
    let isEmpty = true;
    for await (const page of reservationsOf(pace, { itemId })) {
      const behind = await itemsBehind(pace.pool, page);
      const needed = new Set(await pace.read(findStillNeeded(page, cut.upTo)));
      const claimsOf = (stored: StoredReservation): Claim[] =>
        [route(stored, behind)].flat().filter((each) => "item" in each);
      const old = page.filter(
        (each) => !needed.has(each.id) && claimsOf(each).length > 0 && isPrunable(each, claimsOf(each), cut.before),
      );
      const gone = cut.dryRun
        ? old.length
        : countOf(await changeEach(work, old, { kind: "pruneReservation", before: cut.before }));
      isEmpty &&= gone === page.length;
      // A dry run meets a cart again under each of its items.
      deleted.reservations +=
        gone - old.filter((each) => claimsOf(each).some(({ item }) => counted.has(item.id))).length;
    }
    if (cut.dryRun) counted.add(itemId);
    const tiers = isEmpty ? await pace.read(findTiers(archiveSkuOf(itemId))) : [];
    if (isEmpty && tiers.every(({ id }) => emptied.includes(id))) emptied.push(itemId);
  }
  if (!cut.dryRun && deleted.reservations + emptied.length > 0) await pruneReplacedPayments(pace);
  if (!cut.dryRun) for (const itemId of emptied) await deleteItem(pace, itemId);
  return { ...deleted, items: emptied.length };
}

/** A payment that another has replaced is not named on its reservation, and no index leads from there to it. */
async function pruneReplacedPayments(pace: Pace): Promise<void> {
  type Row = { paymentId: string; id: Buffer; isOrphan: number };
  const pageAfter = (last: Row | undefined): Query<Row[]> =>
    select(
      sql`select payment_id as paymentId, reservation_id as id,
          superseded and not exists (select 1 from ${reservations} as owner where owner.id = reservation_id) as isOrphan
        from ${payments} force index (primary)
        ${last && sql`where payment_id > ${last.paymentId} or payment_id = ${last.paymentId} and reservation_id > ${last.id}`}
        order by payment_id, reservation_id limit ${PAYMENTS_AT_ONCE}`,
      (row: Row) => row,
    );
  for await (const page of pagesOf(pace, pageAfter)) {
    const keys = page.filter(({ isOrphan }) => isOrphan).map(({ paymentId, id }) => [paymentId, id]);
    if (keys.length > 0)
      await pace.transact((session) => session.one(deleteByKey(payments, ["payment_id", "reservation_id"], keys)));
  }
}

/** Once it has no reservation. Its own row goes last, so that a run that was stopped is finished by the next. */
async function deleteItem(pace: Pace, itemId: number): Promise<void> {
  const { sales, item } = leftoversOf(itemId);
  // Those batches are a rehearsal's, which may be running.
  for (const leftovers of [...sales.filter(({ table }) => table !== eventBatches), ...item]) {
    for await (const keys of pagesOf(pace, () => findLeftovers(leftovers, ROWS_AT_ONCE))) {
      await pace.transact((session) => session.one(deleteLeftovers(leftovers, keys)));
    }
  }
}
