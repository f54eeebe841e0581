import { json, mysqlEnum, mysqlTable, primaryKey } from "drizzle-orm/mysql-core";
import { defineTable } from "../../ledger/tables.js";
import { exact, KEY, utcTime, uuid } from "../../platform/mysql/columns.js";
import type { OwedLine, PayBackCause } from "../sales/types.js";
import { PAY_BACK_CAUSES } from "../sales/types.js";
/** Built from the feed: the payments with no sale behind them that nobody has settled. */
export const payBacks = mysqlTable(
  "sg_pay_backs",
  {
    reservationId: uuid("reservation_id").notNull(),
    /** Empty for the reservation's own payment. */
    secondPaymentId: exact("second_payment_id", KEY).notNull(),
    cause: mysqlEnum("cause", PAY_BACK_CAUSES).notNull(),
    since: utcTime("since").notNull(),
    /** What cancellations have refunded. Null where the whole payment is owed. */
    lines: json("lines"),
  },
  (table) => [primaryKey({ columns: [table.reservationId, table.secondPaymentId] })],
);

export type StoredPayBack = {
  reservationId: string;
  secondPaymentId: string;
  cause: PayBackCause;
  since: string;
  lines: OwedLine[] | null;
};

export const PAY_BACKS = defineTable<StoredPayBack, "reservationId" | "secondPaymentId">({
  name: "payBacks",
  storedIn: payBacks,
  key: ["reservationId", "secondPaymentId"],
  guard: "its own lock",
});
