import type { Catalog } from "../../engine/catalog.js";
import type { ReadPacer } from "../../platform/read-pacer.js";
import type { PlanCache } from "./plan-cache.js";

/** Whoever looks at an item's free seats is about to buy some. This loads its plan meanwhile, so that they need not wait. */
export class PlanLoader {
  private isLoading = false;

  constructor(
    private readonly catalog: Catalog,
    private readonly plans: PlanCache,
    private readonly pacer: ReadPacer,
  ) {}

  /** One plan at a time, since sales need the connections. The others are left to a later look, or to their first sale. */
  expectSalesOf(skus: readonly string[]): void {
    if (this.isLoading) return;
    this.isLoading = true;
    const { catalog } = this;
    this.pacer
      .run(async () => this.plans.loadAhead([...(await catalog.settingsOf(skus)).values()]))
      // A sale will meet the same failure, and report it.
      .catch(() => {})
      .finally(() => {
        this.isLoading = false;
      });
  }
}
