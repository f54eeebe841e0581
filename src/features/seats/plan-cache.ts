import { LRUCache } from "lru-cache";
import type { Engine } from "../../engine/engine.js";
import type { PlanSource, Store } from "../../engine/ports.js";
import { StoreFailure } from "../../ledger/failure.js";
import type { ItemSettings } from "../../ledger/item.js";
import { Plan, type PlanUnit } from "./plan.js";
import { planTokenAfter } from "./plan-token.js";
import { UNITS } from "./tables.js";
import type { StoredUnit } from "./types.js";

const MAX_CACHED_UNITS = 5_000_000;
/** Plans that no sale has needed yet are kept only up to here, so that they take little memory and push none out. */
const MAX_UNITS_AHEAD = 500_000;
const UNITS_AT_ONCE = 4000;

type Known = { plan: Plan; token: number };

/**
 * Remembers items' units. A plan that has the token and the size that an item's settings name is current whenever those
 * are, which every round checks under its locks.
 */
export class PlanCache implements PlanSource {
  /** By item id. */
  private readonly cache = new LRUCache<number, Known>({
    maxSize: MAX_CACHED_UNITS,
    sizeCalculation: ({ plan }) => plan.size + 1,
  });
  private readonly loading = new Map<number, Promise<Known>>();

  constructor(private readonly store: Store) {}

  isKnownFor(item: ItemSettings): boolean {
    return item.unitCount === null || isPlanOf(item, this.cache.get(item.id));
  }

  /** For a gateway that has just stored the item, and so need not read its units back. */
  learn(item: ItemSettings, units: readonly PlanUnit[]): void {
    if (this.hasRoomAhead(units.length)) this.remember(item, units);
  }

  /** Loads one of the plans of these items, which are likely to be sold soon. Call it only once at a time. */
  async loadAhead(items: readonly ItemSettings[]): Promise<void> {
    const next = items.find(
      ({ id, unitCount }) => unitCount !== null && !this.cache.has(id) && this.hasRoomAhead(unitCount),
    );
    if (next) await this.of(next);
  }

  async of(item: ItemSettings): Promise<Plan> {
    const { id } = item;
    let known = this.cache.get(id);
    while (!known || !isPlanOf(item, known)) {
      const loading = this.loading.get(id) ?? this.load(item).finally(() => this.loading.delete(id));
      this.loading.set(id, loading);
      known = await loading;
    }
    return known.plan;
  }

  private hasRoomAhead(units: number): boolean {
    // Each plan counts as one more than its units.
    return this.cache.calculatedSize - this.cache.size + units <= MAX_UNITS_AHEAD;
  }

  private async load(item: ItemSettings): Promise<Known> {
    const [known, token, count] = [this.cache.get(item.id), item.planToken as number, item.unitCount as number];
    if (known) {
      const added = await this.readUnits(item, known.plan.size);
      const units = known.plan.toUnits();
      // Those of an addition that has overtaken these settings.
      const later = units.splice(count);
      // The tokens differ if a failover or a restore has lost some of the known units.
      const isSameHistory = planTokenAfter(known.token, added) === planTokenAfter(token, later);
      if (isSameHistory) return this.remember(item, units.concat(added));
    }
    return this.remember(item, await this.readUnits(item, 0));
  }

  private async readUnits({ id: itemId, unitCount }: ItemSettings, first: number): Promise<PlanUnit[]> {
    const units: PlanUnit[] = [];
    for (let ordinal = first; ordinal < (unitCount as number); ordinal = first + units.length) {
      const scan = {
        name: "units",
        equal: { itemId: [itemId] },
        atLeast: { ordinal },
        orderBy: ["ordinal"],
        limit: Math.min(UNITS_AT_ONCE, (unitCount as number) - ordinal),
      };
      const rows = (await this.store.read([], [{ index: UNITS, keys: [], scan }])).found[0]?.rows as StoredUnit[];
      if (rows.length === 0) throw new StoreFailure("statement", "An item's units are missing. Run `stockgate audit`.");
      units.push(...rows);
    }
    return units;
  }

  private remember({ id, planToken }: ItemSettings, units: readonly PlanUnit[]): Known {
    const known = { plan: new Plan(units), token: planToken as number };
    this.cache.set(id, known);
    return known;
  }
}

function isPlanOf({ planToken, unitCount }: ItemSettings, known: Known | undefined): boolean {
  return known?.token === planToken && known.plan.size === unitCount;
}

/** The gateway gives its engine a `PlanCache`, of which the engine knows only a part. */
export function planCacheOf({ ports }: Engine): PlanCache {
  return ports.plans as PlanCache;
}
