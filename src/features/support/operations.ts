import { z } from "zod";
import type { TypedEvent } from "../../ledger/events.js";
import { unknownItem } from "../../ledger/refusals.js";
import { fields, key } from "../../ledger/values.js";
import { operation, optional, required } from "../../platform/operations/operation.js";
import { auditOf } from "../../platform/operations/schemas.js";
import { event } from "../feed/results.js";
import { SKU } from "../items/operations.js";
import { CHANGES_RESERVATION, ID } from "../sales/operations.js";
import { unknownReservation } from "../sales/refusals.js";
import { reservation } from "../sales/results.js";
import { auditItem } from "./audit.js";
import { findByAnyId, historyOf } from "./find.js";
import { pageOfPayBacks, settlePayment } from "./pay-backs.js";
import { match, payBack, salesRow } from "./results.js";
import { summarizeSales } from "./sales-summary.js";
import type {
  AuditResult,
  Matches,
  PayBackPage,
  PayBackQuery,
  SalesQuery,
  SalesSummary,
  SettleInput,
  SettleResult,
} from "./types.js";
import { AUDIT_CHECKS, payBackQuery, salesQuery, settleInput } from "./types.js";

export const SUPPORT_OPERATIONS = {
  items: {
    /** Checks the item's figures against each other and against its reservations. Takes no lock. */
    audit: operation({
      role: "support",
      writes: false,
      args: [SKU],
      run: ({ pools, paces }, sku: string): Promise<AuditResult> =>
        paces.audits.run(() => auditItem(pools.longWork, sku)),
      refusals: ["unknown_item", "timeout"],
      route: {
        at: "GET /v1/items/:sku/audit",
        operationId: "auditItem",
        summary: "Check an item's figures against its reservations.",
        result: auditOf(AUDIT_CHECKS),
        missing: unknownItem,
      },
    }),
  },

  sales: {
    /** The units that were held, sold, refunded and expired from one time to just before another. */
    summary: operation({
      role: "support",
      writes: false,
      readsPlan: true,
      args: [required("query", salesQuery)],
      run: ({ feedIndex }, query: SalesQuery): Promise<SalesSummary> => summarizeSales(feedIndex, query),
      route: {
        at: "GET /v1/sales/summary",
        operationId: "salesSummary",
        summary: "Add up each item's units in a period, or in each of its hours or days.",
        result: z.object({ rows: z.array(salesRow) }),
      },
    }),
  },

  reservations: {
    /** The reservation's events, oldest first, less those that have been pruned. Null for an unknown id. */
    history: operation({
      role: "support",
      writes: false,
      args: [ID],
      run: ({ feedIndex, findReservation }, id: string): Promise<TypedEvent[] | null> =>
        historyOf(feedIndex, findReservation, id),
      refusals: ["unknown_reservation"],
      route: {
        at: "GET /v1/reservations/:id/history",
        operationId: "reservationHistory",
        summary: "Read a reservation's events, oldest first.",
        result: z.object({ events: z.array(event) }),
        body: (events) => ({ events }),
        missing: unknownReservation,
      },
    }),

    /** The reservations that have this id, user, idempotency key or payment, each with its history. */
    find: operation({
      role: "support",
      writes: false,
      args: [required("text", key)],
      run: ({ feedIndex, findReservation }, text: string): Promise<Matches> =>
        findByAnyId(feedIndex, findReservation, text),
      route: {
        at: "GET /v1/support/search",
        operationId: "findReservations",
        summary: "Find reservations and their histories by any id or key.",
        result: z.object({ matches: z.array(match), more: z.boolean() }),
        query: fields({ q: key }),
        answer: (call, { q }) => call("reservations.find", q),
      },
    }),

    /** Every payment with no sale behind it, until it is settled. Pass a page's `next` as `after` for the following one. */
    toPayBack: operation({
      role: "support",
      writes: false,
      args: [optional("query", payBackQuery)],
      run: ({ feedIndex }, query: PayBackQuery = {}): Promise<PayBackPage> => pageOfPayBacks(feedIndex, query),
      route: {
        at: "GET /v1/payments/to-pay-back",
        operationId: "listToPayBack",
        summary: "List the payments that have no sale behind them.",
        result: z.object({ payments: z.array(payBack.extend({ reservation })), next: z.string().nullable() }),
      },
    }),

    /** Notes that you have paid one back. Without `paymentId`, that is the reservation's own payment. */
    settle: operation({
      role: "staff",
      writes: true,
      args: [ID, optional("input", settleInput)],
      run: ({ feedIndex, engine }, id: string, input: SettleInput = {}): Promise<SettleResult> =>
        settlePayment(feedIndex, engine, id, input),
      refusals: ["unknown_reservation", "invalid_state"],
      route: {
        at: "POST /v1/reservations/:id/settle",
        operationId: "settle",
        summary: "Note that a payment has been paid back.",
        ...CHANGES_RESERVATION,
      },
    }),
  },
};
