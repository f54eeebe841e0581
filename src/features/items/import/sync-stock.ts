import { randomUUID } from "node:crypto";
import type { Engine } from "../../../engine/engine.js";
import { messageOf } from "../../../ledger/errors.js";
import { type ItemState, sumOf } from "../../../ledger/item.js";
import { submitCount } from "../change-item.js";
import type { SalesSince } from "../sales-since.js";
import { type CountMoment, changeToReach, type Figures, figureOf, type StockCount } from "../stock-count.js";

/** A round locks all of these, so buyers of its items wait for no more than a small one. */
const SHARDS_AT_ONCE = 1000;
const ITEMS_AT_ONCE = 250;
const WAIT_MS = 30_000;

/** `from` is the figure when the file was compared, and `to` is above `count`, less the sales since, by `short`. */
export type StockChange = { sku: string; from: number; to: number; count: number; short: number };
export type PlannedChange = StockChange & { shards: number; elsewhere: number; asOf: CountMoment | null };
export type SyncTerms = { figure: StockCount["figure"]; actor: string | null; reason: string | null };
/** A sync stops at its first `failure`. What it has done by then stays. */
export type Synced = { done: StockChange[]; failure: string | null };

const figuresOf = ({ shards }: ItemState): Figures => ({
  available: sumOf(shards, "available"),
  held: sumOf(shards, "held"),
  sold: sumOf(shards, "sold"),
});

/** Null if the item has that figure already, and is short of no earlier count. Figures include what is `elsewhere`, in its allocations. */
export function planChange(
  state: ItemState,
  allocations: readonly ItemState[],
  { figure, count }: StockCount,
  since?: SalesSince,
): PlannedChange | null {
  const { settings } = state;
  const figures = figuresOf(state);
  const elsewhere =
    figure === "stock"
      ? settings.allocations.reduce((sum, { each }) => sum + each, 0)
      : allocations.reduce((sum, each) => sum + figureOf(figuresOf(each), figure), 0);
  const from = figureOf(figures, figure) + elsewhere;
  const left = count - (since?.sold ?? 0);
  if (from === left && settings.short === 0) return null;
  const { short } = changeToReach({ figure, count: left - elsewhere }, figures);
  return {
    sku: settings.sku,
    from,
    to: left + short,
    count,
    short,
    elsewhere,
    shards: allocations.reduce((sum, each) => sum + each.settings.shards, settings.shards),
    asOf: since?.asOf ?? null,
  };
}

/** Each change is worked out again under the item's locks, so sales since the plan are taken into account. */
export async function syncStock(
  engine: Engine,
  changes: readonly PlannedChange[],
  terms: SyncTerms,
  onProgress: (done: number) => void,
): Promise<Synced> {
  const synced: Synced = { done: [], failure: null };
  const idempotencyKey = randomUUID();
  async function apply({ sku, from, count, elsewhere, asOf }: PlannedChange): Promise<void> {
    const result = await submitCount(
      engine,
      { kind: "setStock", sku, idempotencyKey, count, asOf, ...terms },
      WAIT_MS,
    ).catch((error: unknown) => ({ ok: false as const, message: messageOf(error) }));
    if (result.ok)
      synced.done.push({ sku, from, to: figureOf(result.item, terms.figure) + elsewhere, count, short: result.short });
    else synced.failure ??= `"${sku}": ${result.message}`;
  }
  for (const batch of batchesOf(changes)) {
    await Promise.all(batch.map(apply));
    onProgress(synced.done.length);
    if (synced.failure !== null) break;
  }
  return synced;
}

function* batchesOf(changes: readonly PlannedChange[]): Generator<PlannedChange[]> {
  let [batch, shards]: [PlannedChange[], number] = [[], 0];
  for (const change of changes) {
    if (batch.length === ITEMS_AT_ONCE || shards + change.shards > SHARDS_AT_ONCE) {
      yield batch;
      [batch, shards] = [[], 0];
    }
    batch.push(change);
    shards += change.shards;
  }
  yield batch;
}
