import type { ConfirmInput, CreateItemInput, ListItemsQuery, ReserveInput } from "../domain/inputs.js";
import type {
  AuditResult,
  Item,
  ItemPage,
  ItemResult,
  RebalanceResult,
  Reservation,
  ReservationResult,
} from "../domain/types.js";

/**
 * An ordinary "no" is a value with `ok: false`, and means that the call moved no stock. Bad input and a MySQL that
 * is away reject with a `StockgateError`; after `unavailable` or `outcome_unknown`, make the same call again.
 */
export interface Gateway {
  /** Holds all the lines or none. A call that has won before, by user and key, gets the same reservation again. */
  reserve(input: ReserveInput): Promise<ReservationResult>;
  /** Turns a hold into a sale. After expiry it takes the stock again if it can, and else answers `refund_due`. */
  confirm(id: string, input?: ConfirmInput | null): Promise<ReservationResult>;
  /** Puts a hold's units back on sale. */
  release(id: string): Promise<ReservationResult>;

  readonly items: {
    create(input: CreateItemInput): Promise<ItemResult>;
    get(sku: string): Promise<Item | null>;
    /** In order of sku. Pass a page's `next` as `after` for the following one. */
    list(query?: ListItemsQuery | null): Promise<ItemPage>;
    /** Checks the item's figures against each other and against its reservations. Takes no lock. */
    audit(sku: string): Promise<AuditResult>;
    /** Does now what the rebalancer would. Leaves the item alone while no shard is running low. */
    rebalance(sku: string): Promise<RebalanceResult>;
  };

  readonly reservations: {
    get(id: string): Promise<Reservation | null>;
  };

  /** Whether MySQL answers. Redis does not count, since sales go on without it. */
  isReady(): Promise<boolean>;
  /** Refuses new calls, answers those under way, stops the jobs and closes every connection. */
  close(): Promise<void>;
}
