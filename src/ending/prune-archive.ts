import { sql } from "drizzle-orm";
import { archiveSkuOf, type Pruned } from "../domain/ending.js";
import type { ItemSettings, StoredReservation } from "../domain/records.js";
import type { Pace } from "../feed/pace.js";
import { deleteLeftovers, findLeftovers, leftoversOf } from "../inventory/rehearsal-queries.js";
import { list, type Query, select, uuidBytes } from "../mysql/query.js";
import type { Session } from "../mysql/session.js";
import { deleteByKey } from "../store/by-key.js";
import { eventBatches, eventSubjects, items, payBacks, payments, reservations } from "../store/schema.js";
import { findTiers } from "./archive.js";
import { claimsOf, deleting, findKeyedChanges, stillAsSeen } from "./reservation-rows.js";
import { itemsBehind, lockReservations, pagesOf, ROWS_AT_ONCE, reservationsOf } from "./walk.js";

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

const isArchived = ({ id, sku }: ItemSettings): boolean => sku === archiveSkuOf(id);

export async function pruneArchive(pace: Pace, cut: Cut): Promise<Pick<Pruned, "reservations" | "items">> {
  const [deleted, counted] = [{ reservations: 0, items: 0 }, new Set<number>()];
  const emptied: number[] = [];
  for (const itemId of await pace.read(findArchived)) {
    let isEmpty = true;
    for await (const page of reservationsOf(pace, { itemId })) {
      const behind = await itemsBehind(pace.pool, page);
      const old = await pace.transact((session) => pruneReservations(session, page, behind, cut));
      isEmpty &&= old.length === page.length;
      // A dry run meets a cart again under each of its items.
      deleted.reservations += old.filter(
        (each) => !claimsOf(each, behind).some(({ item }) => counted.has(item.id)),
      ).length;
    }
    if (cut.dryRun) counted.add(itemId);
    const tiers = isEmpty ? await pace.read(findTiers(archiveSkuOf(itemId))) : [];
    if (isEmpty && tiers.every(({ id }) => emptied.includes(id))) emptied.push(itemId);
  }
  if (!cut.dryRun && deleted.reservations + emptied.length > 0) await pruneReplacedPayments(pace);
  if (!cut.dryRun) for (const itemId of emptied) await deleteItem(pace, itemId);
  return { ...deleted, items: emptied.length };
}

async function pruneReservations(
  session: Session,
  seen: StoredReservation[],
  behind: ReadonlyMap<string, ItemSettings>,
  { before, upTo, dryRun }: Cut,
): Promise<StoredReservation[]> {
  const current = dryRun ? seen : stillAsSeen(await lockReservations(session, seen), seen);
  const needed = new Set(await session.one(findStillNeeded(seen, upTo)));
  const old = current.filter((stored) => {
    const [{ id, status, updatedAt }, claims] = [stored, claimsOf(stored, behind)];
    // The audit of an item that is still in use counts its sales.
    const isCounted = status === "confirmed" && claims.some(({ item, units }) => units > 0 && !isArchived(item));
    return (
      updatedAt < before &&
      status !== "held" &&
      status !== "refund_due" &&
      claims.length > 0 &&
      !isCounted &&
      !needed.has(id)
    );
  });
  if (dryRun) return old;

  const ids = old.map(({ id }) => id);
  const [refunds, amendments] = await session.all([
    findKeyedChanges("refunds", ids),
    findKeyedChanges("amendments", ids),
  ]);
  const claimed = old.flatMap((stored) =>
    claimsOf(stored, behind).map(({ item }) => ({
      item,
      itemId: item.id,
      reservationId: stored.id,
      userId: stored.userId,
    })),
  );
  const paid = old.flatMap(({ id, paymentId, secondPayments }) =>
    [paymentId ?? [], secondPayments ?? []].flat().map((each) => ({ paymentId: each, reservationId: id })),
  );
  await session.all([
    deleting("reservations", old),
    deleting("otherClaims", claimed),
    deleting(
      "userTotals",
      claimed.filter(({ item }) => isArchived(item)),
    ),
    deleting("payments", paid),
    deleting("refunds", refunds),
    deleting("amendments", amendments),
  ]);
  return old;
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
