import type { ListEventsQuery } from "../features/feed/inputs.js";
import type {
  AdjustInput,
  CreateItemInput,
  ListItemsQuery,
  SetStockInput,
  UpdateItemInput,
} from "../features/items/inputs.js";
import type { Adjusted, ItemPage, ItemResult, RebalanceResult, SetStockResult } from "../features/items/types.js";
import type { RehearsalInput } from "../features/retention/rehearsals.js";
import type {
  AmendInput,
  ConfirmInput,
  ExtendInput,
  ListReservationsQuery,
  RefundInput,
  ReserveInput,
} from "../features/sales/inputs.js";
import type {
  AmendResult,
  ConfirmResult,
  ExtendResult,
  RefundResult,
  ReleaseResult,
  Reservation,
  ReservationPage,
  ReserveResult,
} from "../features/sales/types.js";
import type { Availability, UnitPlan } from "../features/seats/types.js";
import type { AuditResult } from "../features/support/types.js";
import type { Attributed, EventPage, TypedEvent } from "../ledger/events.js";
import type { Item } from "../ledger/item.js";
import type { Given } from "../ledger/parse.js";
import type { Refusal } from "../ledger/refusals.js";
import type { Fleet } from "../platform/metrics/fleet.js";
import type { Stats } from "../platform/metrics/stats.js";
import type { AnySchema, NoSchema } from "../platform/mysql/user/user-drizzle.js";
import type { CurrentWaits } from "../tools/lock-waits/current-waits.js";
import type { CallOptions, NoWriters } from "./call-options.js";
import type { EndingCalls, ItemEndings } from "./ending-calls.js";
import type { Consume, FeedCalls } from "./feed-calls.js";
import type { LockCalls } from "./lock-calls.js";
import type { QueueCalls } from "./start-queues.js";
import type { SupportCalls } from "./support-calls.js";

/**
 * An ordinary "no" is a value with `ok: false`, and means that the call moved no stock. Bad input and a MySQL that
 * is away reject with a `StockgateError`; after `unavailable` or `outcome_unknown`, make the same call again.
 */
export interface Gateway<Schema extends AnySchema = NoSchema, Data = NoWriters>
  extends LockCalls<Schema>,
    FeedCalls,
    EndingCalls {
  /** Holds all the lines or none. A call that has won before, by user and key, gets the same reservation again. */
  reserve(input: Given<ReserveInput>, options?: CallOptions<Data>): Promise<ReserveResult>;
  /** Turns a hold into a sale. After expiry it takes the stock again if it can, and else answers `refund_due`. */
  confirm(id: string, input?: ConfirmInput | null, options?: CallOptions<Data>): Promise<ConfirmResult>;
  /** Puts a hold's units back on sale. */
  release(id: string, options?: CallOptions<Data>): Promise<ReleaseResult>;
  /** Moves a hold's deadline to `holdMs` from now, unless it is later already. `revive` takes an expired one back. */
  extend(id: string, input: ExtendInput, options?: CallOptions<Data>): Promise<ExtendResult>;
  /** Replaces a hold's whole cart, or changes nothing. Its deadline stays. */
  amend(id: string, input: Given<AmendInput>, options?: CallOptions<Data>): Promise<AmendResult>;
  /** Takes back some or all of a sale's units, or settles a `refund_due`. Paying the money back is up to you. */
  refund(id: string, input: Given<RefundInput>, options?: CallOptions<Data>): Promise<RefundResult>;

  readonly items: ItemEndings & {
    create(input: Given<CreateItemInput & Attributed>): Promise<ItemResult>;
    get(sku: string): Promise<Item | null>;
    /** Up to 1,000, in the order asked, with null for an unknown one. */
    getMany(skus: readonly string[]): Promise<(Item | null)[]>;
    /** In order of sku. Pass a page's `next` as `after` for the following one. */
    list(query?: ListItemsQuery | null): Promise<ItemPage>;
    /** Applies to every process from its answer on. `null` clears a setting. Holds and sales stay as they are. */
    update(sku: string, changes: UpdateItemInput): Promise<ItemResult>;
    /** Adds stock, or withdraws available units. The item's pools keep theirs. */
    adjust(sku: string, input: Given<AdjustInput>): Promise<Adjusted>;
    /** Sets `stock`, or `unsold` (available plus held), to a count, or as near to it as holds and sales allow. */
    setStock(sku: string, input: Given<SetStockInput>): Promise<SetStockResult>;
    /** The plan of an item with units, in the order given. Null for any other sku. */
    units(sku: string): Promise<UnitPlan | null>;
    /** Which of them are free. Callers who ask at the same time share one read. */
    availability(sku: string): Promise<Availability | null>;
    /** Checks the item's figures against each other and against its reservations. Takes no lock. */
    audit(sku: string): Promise<AuditResult>;
    /** Does now what the rebalancer would. Leaves the item alone while no shard is running low. */
    rebalance(sku: string): Promise<RebalanceResult>;
  };

  readonly reservations: SupportCalls & {
    get(id: string): Promise<Reservation | null>;
    /** Those that match every filter given, oldest first. Pass a page's `next` as `after` for the following one. */
    list(query?: ListReservationsQuery | null): Promise<ReservationPage>;
  };

  readonly queues: QueueCalls;

  readonly rehearsals: {
    /** Makes an item for a load test. It sells as any other, but is in no list and has no events. */
    begin(input: RehearsalInput): Promise<ItemResult>;
    /** Deletes such an item and its reservations. Any other sku is `unknown_item`. */
    end(sku: string): Promise<{ ok: true } | Refusal>;
  };

  readonly events: Consume<Schema> & {
    /** Every committed change, once and in order, for a reader that passes each page's `next` as `after`. */
    list(query?: ListEventsQuery | null): Promise<EventPage<TypedEvent>>;
  };

  /** This gateway's metrics, in Prometheus's text format. They hold no sku, user id or lock key. */
  metrics(): Promise<string>;
  /** This gateway's outcomes and health lines, and whether each lock in `observe` or `probe` is ready to move on. */
  stats(): Stats;
  /** The `stats` of every gateway on this database and Redis. Callers within 800 ms share one reading. */
  fleet(): Promise<Fleet>;
  /** Who waits for whom in this database, in any process, and the transactions open over 1 s. Literals are hidden. */
  lockWaits(): Promise<CurrentWaits>;
  /** Whether MySQL commits a write. Redis does not count, since sales go on without it. */
  isReady(): Promise<boolean>;
  /** Refuses new calls, answers those under way, stops the jobs and closes every connection. */
  close(): Promise<void>;
}
