import { LRUCache } from "lru-cache";
import type { Routed } from "../domain/command.js";
import { StoreFailure } from "../domain/failure.js";
import type { ItemSettings } from "../domain/records.js";
import { Plan, type PlanUnit } from "../domain/units/plan.js";
import type { StoredUnit } from "../domain/units/types.js";
import type { Store } from "./ports.js";

const MAX_CACHED_UNITS = 5_000_000;
/** Plans that no sale has needed yet are kept only up to here, so that they take little memory and push none out. */
const MAX_UNITS_AHEAD = 500_000;
const UNITS_AT_ONCE = 4000;

export const NO_PLANS: ReadonlyMap<number, Plan> = new Map();

/**
 * Remembers items' units. They are only ever added to, and an item's version changes when they are. So a plan that has
 * as many as the item's settings say is current whenever those are, which every round checks under its locks.
 */
export class Plans {
  private readonly cache = new LRUCache<number, Plan>({
    maxSize: MAX_CACHED_UNITS,
    sizeCalculation: ({ size }) => size + 1,
  });
  private readonly loading = new Map<number, Promise<Plan>>();

  constructor(private readonly store: Store) {}

  areKnownFor({ claims }: Routed): boolean {
    return claims.every(
      ({ item }) => item.unitCount === null || (this.cache.get(item.planToken as number)?.size ?? -1) >= item.unitCount,
    );
  }

  /** For a gateway that has just stored the item, and so need not read its units back. */
  learn({ planToken }: ItemSettings, units: readonly PlanUnit[]): void {
    if (this.hasRoomAhead(units.length)) this.cache.set(planToken as number, new Plan(units));
  }

  /** Loads one of the plans of these items, which are likely to be sold soon. Call it only once at a time. */
  async loadAhead(items: readonly ItemSettings[]): Promise<void> {
    const next = items.find(
      ({ unitCount, planToken }) =>
        unitCount !== null && !this.cache.has(planToken as number) && this.hasRoomAhead(unitCount),
    );
    if (next) await this.of(next);
  }

  /** By item id. */
  async for(commands: readonly Routed[]): Promise<ReadonlyMap<number, Plan>> {
    const items = new Map<number, ItemSettings>();
    for (const { claims } of commands) {
      for (const { item } of claims) {
        if (item.unitCount !== null && item.unitCount >= (items.get(item.id)?.unitCount ?? 0)) items.set(item.id, item);
      }
    }
    if (items.size === 0) return NO_PLANS;
    const plans = new Map<number, Plan>();
    for (const item of items.values()) plans.set(item.id, await this.of(item));
    return plans;
  }

  async of(item: ItemSettings): Promise<Plan> {
    // Not by id, which a restored database may give to another item.
    const token = item.planToken as number;
    let plan = this.cache.get(token);
    while (!plan || plan.size < (item.unitCount as number)) {
      const loading = this.loading.get(token) ?? this.load(item, plan).finally(() => this.loading.delete(token));
      this.loading.set(token, loading);
      plan = await loading;
    }
    return plan;
  }

  private hasRoomAhead(units: number): boolean {
    // Each plan counts as one more than its units.
    return this.cache.calculatedSize - this.cache.size + units <= MAX_UNITS_AHEAD;
  }

  private async load({ id: itemId, unitCount, planToken }: ItemSettings, known: Plan | undefined): Promise<Plan> {
    const units: PlanUnit[] = known?.toUnits() ?? [];
    while (units.length < (unitCount as number)) {
      const scan = {
        name: "units",
        equal: { itemId: [itemId] },
        atLeast: { ordinal: units.length },
        orderBy: ["ordinal"],
        limit: UNITS_AT_ONCE,
      };
      const rows = (await this.store.read([], [{ index: "units", keys: [], scan }])).found[0]?.rows as StoredUnit[];
      if (rows.length === 0) throw new StoreFailure("statement", "An item's units are missing. Run `stockgate audit`.");
      units.push(...rows);
    }
    const plan = new Plan(units);
    this.cache.set(planToken as number, plan);
    return plan;
  }
}
