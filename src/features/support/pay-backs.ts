import { type SQL, sql } from "drizzle-orm";
import type { Engine } from "../../engine/engine.js";
import { byOf } from "../../ledger/events.js";
import type { AnyRow } from "../../ledger/tables.js";
import { DEFAULT_PAGE_SIZE, DEFAULT_WAIT_MS } from "../../ledger/values.js";
import { layoutOf } from "../../platform/mysql/layout.js";
import { list, type Query, select, uuidBytes } from "../../platform/mysql/query.js";
import type { FeedIndex } from "../feed/feed-index.js";
import { catchUp } from "../feed/feed-index.js";
import { changeReservation } from "../sales/change-reservation.js";
import { toReservation } from "../sales/reservation.js";
import { RESERVATIONS, reservations } from "../sales/storage/tables.js";
import { toPayBack } from "./commands.js";
import { OWN_PAYMENT } from "./index-pay-backs.js";
import { PAY_BACKS, payBacks } from "./tables.js";
import type { PayBack, PayBackPage, PayBackQuery, SettleInput, SettleResult } from "./types.js";

function selectPayBacks(condition: SQL, limit?: number): Query<PayBack[]> {
  return select(
    sql`select due.second_payment_id, due.cause, due.since, due.lines as owed, reservation.* from ${payBacks} as due
      straight_join ${reservations} as reservation on reservation.id = due.reservation_id
      where ${condition} order by due.reservation_id, due.second_payment_id ${limit ? sql`limit ${limit}` : undefined}`,
    (row: AnyRow) =>
      toPayBack(layoutOf(PAY_BACKS).read({ ...row, lines: row.owed }), toReservation(layoutOf(RESERVATIONS).read(row))),
  );
}

export function findPayBacksOf(ids: readonly string[]): Query<PayBack[]> {
  return selectPayBacks(ids.length > 0 ? sql`due.reservation_id in (${list(ids.map(uuidBytes))})` : sql`false`);
}

const secondIdOf = ({ cause, paymentId }: PayBack): string => (cause === "second_payment" && paymentId) || OWN_PAYMENT;

/** In order of reservation. A cursor is the key of the page's last row, in hexadecimal. */
export async function pageOfPayBacks(index: FeedIndex, query: PayBackQuery): Promise<PayBackPage> {
  await catchUp(index);
  const [limit, cursor] = [query.limit ?? DEFAULT_PAGE_SIZE, Buffer.from(query.after ?? "", "hex")];
  const [id, secondId] = [cursor.subarray(0, 16), cursor.subarray(16).toString()];
  const isLater = sql`(due.reservation_id > ${id} or due.reservation_id = ${id} and due.second_payment_id > ${secondId})`;
  const found = await index.pace.pool.one(selectPayBacks(isLater, limit + 1));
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
    { kind: "settle", paymentId: input.paymentId ?? null, by: byOf(input) },
    DEFAULT_WAIT_MS,
  );
}
