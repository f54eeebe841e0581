import type { Engine } from "../../../engine/engine.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import type { NewItem } from "../new-item.js";
import { noteCounts } from "./count-times.js";
import { type ImportedItem, type ImportPlan, type ImportRules, inOneImport, planImport } from "./import-items.js";
import {
  importUnits,
  planUnitImport,
  type UnitImportPlan,
  type UnitImportRules,
  type UnitsOfItem,
} from "./import-units.js";
import { createItems } from "./new-items.js";
import { type PlannedChange, type Synced, type SyncTerms, syncStock } from "./sync-stock.js";

type OnProgress = (done: number) => void;

/** What the command line's imports need beyond the gateway. */
export type Importer = {
  plan(inputs: readonly ImportedItem[], rules: ImportRules): Promise<ImportPlan>;
  planUnits(inputs: readonly UnitsOfItem[], rules: UnitImportRules): Promise<UnitImportPlan>;
  create(items: readonly NewItem[], onItems: OnProgress): Promise<void>;
  storeUnits(plan: UnitImportPlan, onProgress: OnProgress): Promise<void>;
  noteCounts(skus: readonly string[], asOf?: string): Promise<void>;
  sync(changes: readonly PlannedChange[], terms: SyncTerms, onProgress: OnProgress): Promise<Synced>;
};

export function createImporter(
  pool: ConnectionPool,
  engine: Engine,
  run: <Result>(work: () => Promise<Result>) => Promise<Result>,
): Importer {
  return {
    plan: (...args) => run(() => planImport(pool, ...args)),
    planUnits: (...args) => run(() => planUnitImport(pool, ...args)),
    create: (items, onItems) => run(() => inOneImport(pool, (session) => createItems(session, items, { onItems }))),
    storeUnits: (...args) => run(() => importUnits(pool, engine, ...args)),
    noteCounts: (...args) => run(() => noteCounts(pool, ...args)),
    sync: (...args) => run(() => syncStock(engine, ...args)),
  };
}
