import { StockgateError } from "../domain/errors.js";
import type { CreateItemInput } from "../domain/inputs.js";
import { nestingRule, toNewItem } from "../domain/item-settings.js";
import type { NewItem } from "../domain/records.js";
import { isFailure } from "../mysql/failure.js";
import { findItems } from "../mysql/item-queries.js";
import type { Pool } from "../mysql/pool.js";
import { transact } from "../mysql/transaction.js";
import { storeItems } from "./items.js";

const IMPORT_TIMEOUT_MS = 30 * 60_000;
const ITEMS_AT_ONCE = 1000;
/** Keeps a statement small where items have many shards. */
const SHARDS_AT_ONCE = 16_000;

/** `index` is that of the input. */
export type Conflict = { index: number; field: keyof CreateItemInput; message: string };
export type ImportPlan = { toCreate: NewItem[]; existing: number; conflicts: Conflict[] };

/** Checks the inputs against each other and the stored items. One that is stored as described is passed over. */
export async function planImport(
  pool: Pool,
  inputs: readonly CreateItemInput[],
  skipExisting: boolean,
): Promise<ImportPlan> {
  const skus = [...new Set(inputs.flatMap((input) => [input.sku, ...(input.pools ?? [])]))];
  const stored = new Map<string, NewItem>();
  for (let start = 0; start < skus.length; start += ITEMS_AT_ONCE) {
    const states = await pool.one(findItems(skus.slice(start, start + ITEMS_AT_ONCE)));
    for (const { settings, stock } of states) stored.set(settings.sku, { ...settings, stock });
  }

  const wanted = inputs.map(toNewItem);
  const firsts = new Map(wanted.toReversed().map((item) => [item.sku, item]));
  const conflicts = wanted.flatMap((item, index): Conflict[] => {
    if (firsts.get(item.sku) !== item)
      return [{ index, field: "sku", message: `An earlier row has "${item.sku}" too.` }];
    const existing = stored.get(item.sku);
    if (existing)
      return skipExisting ? [] : differences(existing, item, inputs[index]).map((each) => ({ index, ...each }));
    return item.pools.flatMap((sku) => {
      const found = stored.get(sku)?.rehearsal ? undefined : (stored.get(sku) ?? firsts.get(sku));
      const broken = found && nestingRule(found);
      if (found && !broken) return [];
      const message = broken ? `Pools ${broken}.` : `No item has the sku "${sku}", in the file or the database.`;
      return [{ index, field: "pools" as const, message }];
    });
  });
  // Pools go first, so that a reader of the feed knows each before an item names it.
  const toCreate = wanted
    .filter((item) => !stored.has(item.sku))
    .sort((a, b) => Math.sign(a.pools.length) - Math.sign(b.pools.length));
  return { toCreate, existing: wanted.length - toCreate.length, conflicts };
}

/** Only what the input states is compared. */
function differences(existing: NewItem, wanted: NewItem, input: object = {}): Omit<Conflict, "index">[] {
  const show = (value: unknown): string => JSON.stringify(Array.isArray(value) ? value.toSorted() : value);
  return (Object.keys(input) as (keyof CreateItemInput)[])
    .filter((field) => show(existing[field]) !== show(wanted[field]))
    .map((field) => {
      const advice = "An import changes no item: use `items update` or `items adjust`, or pass --skip-existing.";
      return { field, message: `"${existing.sku}" exists, with ${field} ${show(existing[field])}. ${advice}` };
    });
}

/** All of them or none, in one transaction. */
export async function createItems(
  pool: Pool,
  items: readonly NewItem[],
  onProgress: (done: number) => void,
): Promise<void> {
  const mostShards = items.reduce((most, item) => Math.max(most, item.shards), 1);
  const step = Math.min(ITEMS_AT_ONCE, Math.floor(SHARDS_AT_ONCE / mostShards));
  try {
    await transact(pool, { timeoutMs: IMPORT_TIMEOUT_MS }, async (session) => {
      for (let start = 0; start < items.length; start += step) {
        await storeItems(session, items.slice(start, start + step));
        onProgress(Math.min(start + step, items.length));
      }
    });
  } catch (error) {
    if (!isFailure(error, "duplicate", "lock_wait", "deadlock")) throw error;
    throw new StockgateError("busy", "Somebody else is creating some of these items. Nothing was imported; try again.");
  }
}
