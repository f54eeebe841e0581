import { LRUCache } from "lru-cache";
import type { Routed } from "../domain/command.js";
import { StoreFailure } from "../domain/failure.js";
import type { ItemSettings } from "../domain/records.js";
import { Plan, type PlanUnit } from "../domain/units/plan.js";
import { planTokenAfter } from "../domain/units/plan-token.js";
import type { StoredUnit } from "../domain/units/types.js";
import type { Store } from "./ports.js";

const MAX_CACHED_UNITS = 5_000_000;
/** Plans that no sale has needed yet are kept only up to here, so that they take little memory and push none out. */
const MAX_UNITS_AHEAD = 500_000;
const UNITS_AT_ONCE = 4000;

export const NO_PLANS: ReadonlyMap<number, Plan> = new Map();

type Known = { plan: Plan; token: number };

/**
 * Remembers items' units. A plan that has the token and the size that an item's settings name is current whenever those
 * are, which every round checks under its locks.
 */
export class Plans {
  /** By item id. */
  private readonly cache = new LRUCache<number, Known>({
    maxSize: MAX_CACHED_UNITS,
    sizeCalculation: ({ plan }) => plan.size + 1,
  });
  private readonly loading = new Map<number, Promise<Known>>();

  constructor(private readonly store: Store) {}

  areKnownFor({ claims }: Routed): boolean {
    return claims.every(({ item }) => this.isKnownFor(item));
  }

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

  /** By item id. The commands must agree on each item's plan. */
  async for(commands: readonly Routed[]): Promise<ReadonlyMap<number, Plan>> {
    const items = new Map<number, ItemSettings>();
    for (const { claims } of commands) {
      for (const { item } of claims) if (item.unitCount !== null) items.set(item.id, item);
    }
    if (items.size === 0) return NO_PLANS;
    const plans = new Map<number, Plan>();
    for (const item of items.values()) plans.set(item.id, await this.of(item));
    return plans;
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
      const rows = (await this.store.read([], [{ index: "units", keys: [], scan }])).found[0]?.rows as StoredUnit[];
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
