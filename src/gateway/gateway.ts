import type { CurrentWaits } from "../diagnostics/current-waits.js";
import type { Stats } from "../diagnostics/stats.js";
import type {
  AdjustInput,
  ConfirmInput,
  CreateItemInput,
  ExtendInput,
  ListEventsQuery,
  ListItemsQuery,
  ListReservationsQuery,
  RefundInput,
  RehearsalInput,
  ReserveInput,
  UpdateItemInput,
} from "../domain/inputs.js";
import type {
  AdjustResult,
  AuditResult,
  EventPage,
  Item,
  ItemPage,
  ItemResult,
  RebalanceResult,
  Refusal,
  Reservation,
  ReservationPage,
  ReservationResult,
} from "../domain/types.js";
import type { AnySchema, NoSchema } from "../mysql/user-drizzle.js";
import type { CallOptions } from "./call-options.js";
import type { LockCalls } from "./lock-calls.js";

/**
 * An ordinary "no" is a value with `ok: false`, and means that the call moved no stock. Bad input and a MySQL that
 * is away reject with a `StockgateError`; after `unavailable` or `outcome_unknown`, make the same call again.
 */
export interface Gateway<Schema extends AnySchema = NoSchema> extends LockCalls<Schema> {
  /** Holds all the lines or none. A call that has won before, by user and key, gets the same reservation again. */
  reserve(input: ReserveInput, options?: CallOptions): Promise<ReservationResult>;
  /** Turns a hold into a sale. After expiry it takes the stock again if it can, and else answers `refund_due`. */
  confirm(id: string, input?: ConfirmInput | null, options?: CallOptions): Promise<ReservationResult>;
  /** Puts a hold's units back on sale. */
  release(id: string, options?: CallOptions): Promise<ReservationResult>;
  /** Moves a hold's deadline to `holdMs` from now, unless it is later already. */
  extend(id: string, input: ExtendInput, options?: CallOptions): Promise<ReservationResult>;
  /** Takes back some or all of a sale's units, or settles a `refund_due`. Paying the money back is up to you. */
  refund(id: string, input: RefundInput, options?: CallOptions): Promise<ReservationResult>;

  readonly items: {
    create(input: CreateItemInput): Promise<ItemResult>;
    get(sku: string): Promise<Item | null>;
    /** In order of sku. Pass a page's `next` as `after` for the following one. */
    list(query?: ListItemsQuery | null): Promise<ItemPage>;
    /** Applies to every process from its answer on. `null` clears a setting. Holds and sales stay as they are. */
    update(sku: string, changes: UpdateItemInput): Promise<ItemResult>;
    /** Adds stock, or withdraws available units. The item's pools keep theirs. */
    adjust(sku: string, input: AdjustInput): Promise<AdjustResult>;
    /** Checks the item's figures against each other and against its reservations. Takes no lock. */
    audit(sku: string): Promise<AuditResult>;
    /** Does now what the rebalancer would. Leaves the item alone while no shard is running low. */
    rebalance(sku: string): Promise<RebalanceResult>;
  };

  readonly reservations: {
    get(id: string): Promise<Reservation | null>;
    /** Those that match every filter given, oldest first. Pass a page's `next` as `after` for the following one. */
    list(query?: ListReservationsQuery | null): Promise<ReservationPage>;
  };

  readonly rehearsals: {
    /** Makes an item for a load test. It sells as any other, but is in no list and has no events. */
    begin(input: RehearsalInput): Promise<ItemResult>;
    /** Deletes such an item and its reservations. Any other sku is `unknown_item`. */
    end(sku: string): Promise<{ ok: true } | Refusal>;
  };

  readonly events: {
    /** Every committed change, once and in order, for a reader that passes each page's `next` as `after`. */
    list(query?: ListEventsQuery | null): Promise<EventPage>;
  };

  /** This gateway's metrics, in Prometheus's text format. They hold no sku, user id or lock key. */
  metrics(): Promise<string>;
  /** This gateway's outcomes and health lines, and whether each lock in `observe` or `probe` is ready to move on. */
  stats(): Stats;
  /** Who waits for whom in this database, in any process, and the transactions open over 1 s. Literals are hidden. */
  lockWaits(): Promise<CurrentWaits>;
  /** Whether MySQL answers. Redis does not count, since sales go on without it. */
  isReady(): Promise<boolean>;
  /** Refuses new calls, answers those under way, stops the jobs and closes every connection. */
  close(): Promise<void>;
}
