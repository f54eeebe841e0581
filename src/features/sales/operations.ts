import { z } from "zod";
import type { By } from "../../ledger/events.js";
import { key } from "../../ledger/values.js";
import { operation, optional, required } from "../../platform/operations/operation.js";
import { staffIfOverriding } from "../../platform/operations/roles.js";
import { toAmend, toExchange } from "./commands/amend.js";
import { toRefund } from "./commands/refund.js";
import { copyOfMetadata } from "./commands/reserve.js";
import { toTransfer } from "./commands/transfer.js";
import type {
  AmendInput,
  ConfirmInput,
  ExtendInput,
  ListReservationsQuery,
  RefundInput,
  ReserveInput,
  TransferInput,
} from "./inputs.js";
import {
  amendInput,
  confirmInput,
  extendInput,
  listReservationsQuery,
  refundInput,
  reserveInput,
  transferInput,
} from "./inputs.js";
import { unknownReservation } from "./refusals.js";
import type { Reservations, Way } from "./reservations.js";
import { reservation } from "./results.js";
import { pageOfReservations } from "./storage/lookups.js";
import type {
  AmendResult,
  Changed,
  ConfirmResult,
  ExchangeResult,
  ExtendResult,
  RefundResult,
  ReleaseResult,
  Reservation,
  ReservationPage,
  ReserveResult,
  TransferResult,
} from "./types.js";

declare module "../../platform/operations/operation.js" {
  interface Context {
    reservations: Reservations;
    /** The `{ tx }` or `{ write }` of a call that takes options. */
    way: Way | null;
    /** The `actor` and `reason` among the options of an `attributed` call. */
    by?: By;
    findReservation(id: string): Promise<Reservation | null>;
  }
}

export const ID = required("id", key);

/** For a route that changes a reservation, and answers with it. */
export const CHANGES_RESERVATION = {
  result: reservation,
  body: (result: Changed): Reservation => result.reservation,
  replays: true,
} as const;

const CANNOT_TAKE = [
  "sold_out",
  "limit_reached",
  "not_open",
  "closed",
  "paused",
  "not_your_turn",
  "units_taken",
  "unknown_unit",
  "not_together",
  "pool_only",
] as const;

export const SALE_OPERATIONS = {
  /** Holds all the lines or none. A call that has won before, by user and key, gets the same reservation again. */
  reserve: operation({
    role: "shop",
    roleFor: staffIfOverriding,
    writes: true,
    takesOptions: true,
    args: [required("input", reserveInput)],
    run: ({ reservations, way }, input: ReserveInput): Promise<ReserveResult> => reservations.reserve(input, way),
    refusals: ["unknown_item", ...CANNOT_TAKE, "invalid_state", "already_paid", "key_reused"],
    route: {
      at: "POST /v1/reservations",
      operationId: "reserve",
      summary: "Hold all the lines, or none.",
      status: 201,
      ...CHANGES_RESERVATION,
    },
  }),

  /** Turns a hold into a sale. After expiry it takes the stock again if it can, and else answers `refund_due`. */
  confirm: operation({
    role: "shop",
    writes: true,
    takesOptions: true,
    args: [ID, optional("input", confirmInput)],
    run: ({ reservations, way }, id: string, input?: ConfirmInput): Promise<ConfirmResult> =>
      reservations.change(
        id,
        {
          kind: "confirm",
          paymentId: input?.paymentId ?? null,
          identities: reservations.hash(input?.identities),
          metadata: copyOfMetadata(input?.metadata),
        },
        way,
      ),
    refusals: ["unknown_reservation", "invalid_state", "already_paid", "refund_due"],
    route: {
      at: "POST /v1/reservations/:id/confirm",
      operationId: "confirm",
      summary: "Turn a hold into a sale.",
      ...CHANGES_RESERVATION,
    },
  }),

  /** Puts a hold's units back on sale. */
  release: operation({
    role: "shop",
    writes: true,
    takesOptions: "attributed",
    args: [ID],
    run: ({ reservations, way, by }, id: string): Promise<ReleaseResult> =>
      reservations.change(id, { kind: "release", ...(by && { by }) }, way),
    refusals: ["unknown_reservation", "invalid_state"],
    route: {
      at: "POST /v1/reservations/:id/release",
      operationId: "release",
      summary: "Put a hold's units back on sale.",
      ...CHANGES_RESERVATION,
    },
  }),

  /** Moves a hold's deadline to `holdMs` from now, unless it is later already. `revive` takes an expired one back. */
  extend: operation({
    role: "shop",
    writes: true,
    takesOptions: true,
    args: [ID, required("input", extendInput)],
    run: ({ reservations, way }, id: string, input: ExtendInput): Promise<ExtendResult> =>
      reservations.change(id, { kind: "extend", holdMs: input.holdMs, revive: input.revive ?? false }, way),
    refusals: ["unknown_reservation", "invalid_state", ...CANNOT_TAKE],
    route: {
      at: "POST /v1/reservations/:id/extend",
      operationId: "extend",
      summary: "Move a hold's deadline to holdMs from now, unless it is later already.",
      ...CHANGES_RESERVATION,
    },
  }),

  /** Replaces a hold's whole cart, or changes nothing. Its deadline stays. */
  amend: operation({
    role: "shop",
    roleFor: (_id, input) => staffIfOverriding(input),
    writes: true,
    takesOptions: true,
    args: [ID, required("input", amendInput)],
    run: ({ reservations, way }, id: string, input: AmendInput): Promise<AmendResult> =>
      reservations.replaceCart(id, input, toAmend, way),
    refusals: ["unknown_reservation", "unknown_item", "invalid_state", ...CANNOT_TAKE, "key_reused"],
    route: {
      at: "POST /v1/reservations/:id/amendments",
      operationId: "amend",
      summary: "Replace a hold's whole cart, or change nothing.",
      ...CHANGES_RESERVATION,
    },
  }),

  /** Replaces what is left of a sale with another cart, or changes nothing. Any difference in price is up to you. */
  exchange: operation({
    role: "staff",
    writes: true,
    takesOptions: true,
    args: [ID, required("input", amendInput)],
    run: ({ reservations, way }, id: string, input: AmendInput): Promise<ExchangeResult> =>
      reservations.replaceCart(id, input, toExchange, way),
    refusals: ["unknown_reservation", "unknown_item", "invalid_state", ...CANNOT_TAKE, "key_reused"],
    route: {
      at: "POST /v1/reservations/:id/exchanges",
      operationId: "exchange",
      summary: "Replace a sale's whole cart, or change nothing.",
      ...CHANGES_RESERVATION,
    },
  }),

  /** Gives some or all of a sale's units to another user, as a new confirmed reservation. They are never free in between. */
  transfer: operation({
    role: "shop",
    roleFor: (_id, input) => staffIfOverriding(input),
    writes: true,
    takesOptions: true,
    args: [ID, required("input", transferInput)],
    run: ({ reservations, way }, id: string, input: TransferInput): Promise<TransferResult> =>
      reservations.change(id, toTransfer(input, reservations.hash(input.identities)), way),
    refusals: ["unknown_reservation", "invalid_state", "over_refund", "limit_reached", "closed", "key_reused"],
    route: {
      at: "POST /v1/reservations/:id/transfers",
      operationId: "transfer",
      summary: "Give some or all of a sale's units to another user.",
      replays: true,
      result: z.object({ reservation, received: reservation }),
      body: ({ reservation, received }) => ({ reservation, received }),
    },
  }),

  /** Takes back some or all of a sale's units, or settles a `refund_due`. Paying the money back is up to you. */
  refund: operation({
    role: "staff",
    writes: true,
    takesOptions: true,
    args: [ID, required("input", refundInput)],
    run: ({ reservations, way }, id: string, input: RefundInput): Promise<RefundResult> =>
      reservations.change(id, toRefund(input), way),
    refusals: ["unknown_reservation", "invalid_state", "over_refund", "key_reused"],
    route: {
      at: "POST /v1/reservations/:id/refunds",
      operationId: "refund",
      summary: "Take back some or all of a sale's units.",
      ...CHANGES_RESERVATION,
    },
  }),

  reservations: {
    get: operation({
      role: "shop",
      writes: false,
      args: [ID],
      run: ({ findReservation }, id: string): Promise<Reservation | null> => findReservation(id),
      refusals: ["unknown_reservation"],
      route: {
        at: "GET /v1/reservations/:id",
        operationId: "getReservation",
        summary: "Read a reservation.",
        result: reservation,
        missing: unknownReservation,
      },
    }),

    /** Those that match every filter given, oldest first. Pass a page's `next` as `after` for the following one. */
    list: operation({
      role: "shop",
      roleFor: (query) => ((Object(query).userId ?? null) === null ? "support" : "shop"),
      writes: false,
      args: [optional("query", listReservationsQuery)],
      async run({ paces, feedIndex }, query: ListReservationsQuery = {}): Promise<ReservationPage> {
        // A checkout may depend on looking up one order, which costs little.
        const isNarrow = (query.userId ?? query.idempotencyKey ?? query.paymentId ?? null) !== null;
        const page = (): Promise<ReservationPage> => pageOfReservations(feedIndex, query);
        return isNarrow ? page() : paces.lists.run(page);
      },
      route: {
        at: "GET /v1/reservations",
        operationId: "listReservations",
        summary: "List the reservations that match every filter. A shop key must give userId.",
        result: z.object({ reservations: z.array(reservation), next: z.string().nullable() }),
      },
    }),
  },
};
