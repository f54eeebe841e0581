import { validate as isUuid } from "uuid";
import type { Engine } from "../engine/engine.js";
import { Finder } from "../engine/finder.js";
import { Pace } from "../features/feed/pace.js";
import { readSalt } from "../features/feed/salt.js";
import { ItemCreator } from "../features/items/item-creator.js";
import { copyOf, findAll } from "../features/items/item-reads.js";
import { findUnitFigures, toAvailability } from "../features/items/units.js";
import { startQueues } from "../features/queues/start-queues.js";
import { CallerRounds } from "../features/sales/caller-rounds.js";
import { Reservations } from "../features/sales/reservations.js";
import { findReservations } from "../features/sales/storage/find-reservations.js";
import { noteLookups } from "../features/sales/storage/notes.js";
import { planCacheOf } from "../features/seats/plan-cache.js";
import { PlanLoader } from "../features/seats/plan-loader.js";
import { notePayBacks } from "../features/support/index-pay-backs.js";
import type { CleanUp } from "../platform/clean-up.js";
import { select } from "../platform/mysql/query.js";
import type { Context } from "../platform/operations/operation.js";
import { ReadPacer } from "../platform/read-pacer.js";
import type { Pools } from "./open-pools.js";

const MAX_WAITING_READS = 50_000;
/** One audit can take minutes. */
const AUDIT_WAIT_MS = 120_000;
/** Somebody is waiting for a lookup. */
const REST_PER_MS_OF_INDEXING = 2;
/** In a rush, all of a gateway's long jobs together work for an eighth of the time. */
const REST_PER_MS_OF_LONG_WORK = 7;

export const INDEX_BUILDERS = [notePayBacks, noteLookups];

const readKeysSecret = select(
  "select secret from sg_secrets where name = 'keys'",
  (row: { secret: Buffer }) => row.secret,
);

/** Makes what the operations work with. */
export async function createContext(
  engine: Engine,
  pools: Pools,
  closing: AbortSignal,
  cleanUp: CleanUp,
): Promise<Context> {
  const builders = INDEX_BUILDERS;
  const [[secret], salt] = await pools.general.read((session) => session.all([readKeysSecret, readSalt]));
  return {
    engine,
    pools,
    paces: { lists: new ReadPacer(engine), feed: new ReadPacer(engine), audits: new ReadPacer(engine, AUDIT_WAIT_MS) },
    feedIndex: { builders, pace: new Pace(pools.reads, REST_PER_MS_OF_INDEXING, closing) },
    longWork: { engine, builders, pace: new Pace(pools.reads, REST_PER_MS_OF_LONG_WORK, closing) },

    itemCreator: new ItemCreator(pools.reads, engine),
    reservations: new Reservations(engine, new CallerRounds(pools.general, engine, salt), secret as Buffer),
    way: null,
    ...findersOf(engine, pools),
    ...startQueues(engine, pools.reads, cleanUp),
  };
}

/** Whoever asks by key at the same time shares a query, which waits behind no list. */
function findersOf(
  engine: Engine,
  { reads }: Pools,
): Pick<Context, "findItem" | "findAvailability" | "findReservation"> {
  const byKey = new ReadPacer(engine);
  const finderOf = <Found>(
    find: (keys: string[]) => Promise<Found[]>,
    keyOf: (found: Found) => string,
  ): Finder<Found> => new Finder(engine.ports.clock, (keys) => byKey.run(() => find(keys)), keyOf, MAX_WAITING_READS);
  const items = finderOf(
    (skus) => findAll(reads, skus),
    ({ sku }) => sku,
  );
  const reservations = finderOf(
    (ids) => findReservations(reads, ids),
    ({ id }) => id,
  );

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
    findItem: (sku) => items.find(sku).then(copyOf),
    findAvailability: (sku) =>
      availabilities.find(sku).then((found) => found && { free: found.free, version: found.version }),
    async findReservation(id) {
      const stored = isUuid(id) ? await reservations.find(id.toLowerCase()) : null;
      return structuredClone(stored);
    },
  };
}
