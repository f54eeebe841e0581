import { type SQL, sql } from "drizzle-orm";
import type { Engine } from "../../engine/engine.js";
import { byOf } from "../../ledger/events.js";
import { DEFAULT_PAGE_SIZE, DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, select, uuidBytes } from "../../platform/mysql/query.js";
import type { FeedIndex } from "../feed/feed-index.js";
import { catchUp } from "../feed/feed-index.js";
import { changeReservation } from "../sales/change-reservation.js";
import { findReservations } from "../sales/storage/find-reservations.js";
import type { Reservation } from "../sales/types.js";
import { toPayBack } from "./commands.js";
import { OWN_PAYMENT } from "./index-pay-backs.js";
import { PAY_BACKS, payBacks } from "./tables.js";
import type { PayBack, PayBackPage, PayBackQuery, SettleInput, SettleResult } from "./types.js";

async function readPayBacks(pool: ConnectionPool, condition: SQL, limit?: number): Promise<PayBack[]> {
  const statement = sql`select * from ${payBacks} as due where ${condition}
    order by reservation_id, second_payment_id ${limit ? sql`limit ${limit}` : undefined}`;
  const due = await pool.one(select(statement, layoutOf(PAY_BACKS).read));
  const found = await findReservations(pool, [...new Set(due.map(({ reservationId }) => reservationId))]);
  const byId = new Map(found.map((reservation) => [reservation.id, reservation]));
  return due.flatMap((row) =>
    byId.has(row.reservationId) ? toPayBack(row, byId.get(row.reservationId) as Reservation) : [],
  );
}

export function findPayBacksOf(pool: ConnectionPool, ids: readonly string[]): Promise<PayBack[]> {
  return readPayBacks(pool, ids.length > 0 ? sql`due.reservation_id in (${list(ids.map(uuidBytes))})` : sql`false`);
}

const secondIdOf = ({ cause, paymentId }: PayBack): string => (cause === "second_payment" && paymentId) || OWN_PAYMENT;

/** In order of reservation. A cursor is the key of the page's last row, in hexadecimal. */
export async function pageOfPayBacks(index: FeedIndex, query: PayBackQuery): Promise<PayBackPage> {
  await catchUp(index);
  const [limit, cursor] = [query.limit ?? DEFAULT_PAGE_SIZE, Buffer.from(query.after ?? "", "hex")];
  const [id, secondId] = [cursor.subarray(0, 16), cursor.subarray(16).toString()];
  const isLater = sql`(due.reservation_id > ${id} or due.reservation_id = ${id} and due.second_payment_id > ${secondId})`;
  const found = await readPayBacks(index.pace.pool, isLater, limit + 1);
  const last = found.length > limit ? found[limit - 1] : undefined;
  const next = last && Buffer.concat([uuidBytes(last.reservation.id), Buffer.from(secondIdOf(last))]).toString("hex");
  return { payments: found.slice(0, limit), next: next ?? null };
}

export async function settlePayment(
  index: FeedIndex,
  engine: Engine,
  id: string,
  input: SettleInput,
): Promise<SettleResult> {
  await catchUp(index);
  return changeReservation(
    engine,
    id,
    { kind: "settle", paymentId: input.paymentId ?? null, paid: input.lines ?? null, by: byOf(input) },
    DEFAULT_WAIT_MS,
  );
}
