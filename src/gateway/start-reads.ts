import { validate as isUuid } from "uuid";
import type { Engine } from "../engine/engine.js";
import { Finder } from "../engine/finder.js";
import type { FeedIndex } from "../features/feed/feed-index.js";
import { catchUp } from "../features/feed/feed-index.js";
import type { ListEventsQuery } from "../features/feed/inputs.js";
import { pageOfEvents } from "../features/feed/read-events.js";
import { pageOfFilteredEvents } from "../features/feed/search-events.js";
import type { ListItemsQuery } from "../features/items/inputs.js";
import { copyOf, findAll, pageOfItems } from "../features/items/item-reads.js";
import type { ItemPage } from "../features/items/types.js";
import { findUnitFigures, readPlan, toAvailability } from "../features/items/units.js";
import type { ListReservationsQuery } from "../features/sales/inputs.js";
import { type StoredReservation, toReservation } from "../features/sales/reservation.js";
import { pageOfReservations } from "../features/sales/storage/lookups.js";
import { RESERVATIONS } from "../features/sales/storage/tables.js";
import type { Reservation, ReservationPage } from "../features/sales/types.js";
import { planCacheOf } from "../features/seats/plan-cache.js";
import { PlanLoader } from "../features/seats/plan-loader.js";
import type { Availability, UnitPlan } from "../features/seats/types.js";
import { auditItem } from "../features/support/audit.js";
import type { AuditResult } from "../features/support/types.js";
import type { EventPage, TypedEvent } from "../ledger/events.js";
import type { Item } from "../ledger/item.js";
import { readRows } from "../platform/mysql/row-queries.js";
import { ReadPacer } from "../platform/read-pacer.js";
import type { Pools } from "./open-pools.js";

const MAX_WAITING_READS = 50_000;
/** One audit can take minutes. */
const AUDIT_WAIT_MS = 120_000;

export type Reads = {
  item(sku: string): Promise<Item | null>;
  reservation(id: string): Promise<Reservation | null>;
  items(query: ListItemsQuery): Promise<ItemPage>;
  reservations(query: ListReservationsQuery): Promise<ReservationPage>;
  events(query: ListEventsQuery): Promise<EventPage<TypedEvent>>;
  units(sku: string): Promise<UnitPlan | null>;
  availability(sku: string): Promise<Availability | null>;
  audit(sku: string): Promise<AuditResult>;
};

/** Each kind is paced apart, so that a product page waits behind no list, and the feed behind no audit. */
export function startReads(engine: Engine, { reads, longWork }: Pools, indexing: FeedIndex): Reads {
  const [byKey, lists, feed] = [new ReadPacer(engine), new ReadPacer(engine), new ReadPacer(engine)];
  const audits = new ReadPacer(engine, AUDIT_WAIT_MS);
  const finderOf = <Found>(
    find: (keys: string[]) => Promise<Found[]>,
    keyOf: (found: Found) => string,
  ): Finder<Found> => new Finder(engine.ports.clock, (keys) => byKey.run(() => find(keys)), keyOf, MAX_WAITING_READS);
  const findReservations = async (ids: string[]): Promise<StoredReservation[]> =>
    (await reads.one(readRows({ index: RESERVATIONS, keys: ids.map((id) => ({ id })) }, "none")))
      .rows as StoredReservation[];
  const items = finderOf(
    (skus) => findAll(reads, skus),
    ({ sku }) => sku,
  );
  const reservations = finderOf(findReservations, ({ id }) => id);

  const planLoader = new PlanLoader(engine.catalog, planCacheOf(engine), new ReadPacer(engine));
  const availabilities = finderOf(
    async (skus) => {
      const found = await reads.one(findUnitFigures(skus));
      planLoader.expectSalesOf(found.map(({ sku }) => sku));
      return found.map((figures) => ({ sku: figures.sku, ...toAvailability(figures) }));
    },
    ({ sku }) => sku,
  );
  return {
    units: (sku) => lists.run(() => readPlan(longWork, sku)),
    availability: (sku) =>
      availabilities.find(sku).then((found) => found && { free: found.free, version: found.version }),
    item: (sku) => items.find(sku).then(copyOf),
    async reservation(id) {
      const stored = isUuid(id) ? await reservations.find(id.toLowerCase()) : null;
      return stored && toReservation(stored);
    },
    items: (query) => lists.run(() => pageOfItems(reads, query)),
    async reservations(query) {
      // A checkout may depend on looking up one order, which costs little.
      const isNarrow = (query.userId ?? query.idempotencyKey ?? query.paymentId ?? null) !== null;
      if (isNarrow) return pageOfReservations(reads, query);
      const gaps = query.from || query.to ? await catchUp(indexing) : undefined;
      return lists.run(() => pageOfReservations(reads, query, gaps));
    },
    events: (query) =>
      query.from || query.to || query.types
        ? pageOfFilteredEvents(indexing, query)
        : feed.run(() => pageOfEvents(reads, query)),
    audit: (sku) => audits.run(() => auditItem(longWork, sku)),
  };
}
