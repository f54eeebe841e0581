import { StockgateError } from "../../../ledger/errors.js";
import { isFailure } from "../../../ledger/failure.js";
import type { ItemState } from "../../../ledger/item.js";
import { liveAllocationsOf, toPoolUnits } from "../../../ledger/item.js";
import type { ItemRef } from "../../../ledger/routing.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import type { Session } from "../../../platform/mysql/session.js";
import { transact } from "../../../platform/mysql/transaction.js";
import type { CreateItemInput } from "../inputs.js";
import { findItems } from "../item-queries.js";
import type { NewItem } from "../new-item.js";
import { toNewItem } from "../new-item.js";
import { MAX_POOL_DEPTH } from "../pools.js";
import { type SalesSince, salesSince } from "../sales-since.js";
import type { StockCount } from "../stock-count.js";
import { findLaterCounts } from "./count-times.js";
import { Draft, inOrderOfDepth } from "./new-items.js";
import { findSimilarSkus } from "./similar-skus.js";
import { type PlannedChange, planChange } from "./sync-stock.js";

const IMPORT_TIMEOUT_MS = 30 * 60_000;
const ITEMS_AT_ONCE = 1000;

/** An export says `hasUnits` of an item, without listing them. Its `stock` leaves out what the item has `allocated`. */
export type ImportedItem = CreateItemInput & {
  hasUnits?: boolean | undefined;
  allocatedFrom?: string | undefined;
  allocated?: number | undefined;
  cancelled?: boolean | undefined;
};

export type ImportRules = {
  skipExisting?: boolean | undefined;
  /** Plans without the inputs that conflict. */
  skipConflicts?: boolean | undefined;
  /** The figure of a stored item that an input's `stock` is a count of. */
  set?: StockCount["figure"] | undefined;
  /** When the unsold units were counted, unless that is now. */
  asOf?: string | undefined;
  /** Lists the skus that no item has as `unknown`, and creates none. */
  onlyExisting?: boolean | undefined;
  /** Creates an item even if its sku is nearly another's. */
  allowSimilar?: boolean | undefined;
};

/** `index` is that of the input. */
export type Conflict = { index: number; field: keyof ImportedItem; message: string };
export type UnknownSku = { index: number; sku: string; similar: string | null };
/** The item has a later count than the input. */
export type Outdated = { index: number; sku: string; countedAt: string };
export type ImportPlan = {
  toCreate: NewItem[];
  toChange: PlannedChange[];
  /** The skus of the items that are stored as described. */
  existing: string[];
  outdated: Outdated[];
  unknown: UnknownSku[];
  conflicts: Conflict[];
};

const poolSkusOf = ({ pools }: ImportedItem): string[] => (pools ?? []).map((pool) => toPoolUnits(pool).sku);

type Fault = Omit<Conflict, "index">;
type Wanted = { index: number; input: ImportedItem; item: NewItem };

/** Checks inputs of different skus against the stored items. One that is stored as described is passed over. */
export async function planImport(
  pool: ConnectionPool,
  inputs: readonly ImportedItem[],
  rules: ImportRules,
): Promise<ImportPlan> {
  const skus = [...new Set(inputs.flatMap((input) => [input.sku, ...poolSkusOf(input)]))];
  const { stored, byId } = await readStored(pool, skus);

  const sales = rules.asOf ? await salesSince(pool, rules.asOf, [...stored.keys()]) : new Map<string, SalesSince>();
  // Figures and sales must be of one moment.
  for (const [sku, { state }] of sales) {
    stored.set(sku, state);
    byId.set(state.settings.id, state);
  }
  const laterCounts = rules.asOf ? await findLaterCounts(pool, [...stored.keys()], rules.asOf) : null;

  const wanted = new Map(inputs.map((input, index) => [input.sku, { index, input, item: toImported(input) }]));
  const similar = await findSimilarSkus(
    pool,
    [...wanted.keys()].filter((sku) => !stored.has(sku)),
  );
  const conflicts: Conflict[] = [];
  // Pools go first, so that a reader of the feed knows each before an item names it, and a skipped one is missed.
  const { ordered, tangled } = inOrderOfDepth(wanted, ({ input }) =>
    stored.has(input.sku) ? [] : poolSkusOf(input).concat(input.allocatedFrom ?? []),
  );
  const draft = new Draft(Array.from(byId.values(), ({ settings }) => settings));
  const plan: ImportPlan = { toCreate: [], toChange: [], existing: [], outdated: [], unknown: [], conflicts };
  for (const entry of ordered) {
    const { index, input, item } = entry;
    const state = stored.get(item.sku);
    const twin = similar.get(item.sku) ?? null;
    if (!state && rules.onlyExisting) {
      plan.unknown.push({ index, sku: item.sku, similar: twin });
      continue;
    }
    const countedAt = laterCounts?.get(item.sku);
    if (countedAt && !item.unlimited && !item.source) {
      plan.outdated.push({ index, sku: item.sku, countedAt });
      continue;
    }
    const count = item.stock + (input.allocated ?? 0);
    const allocations = state ? liveAllocationsOf(state.settings).flatMap(({ itemId }) => byId.get(itemId) ?? []) : [];
    const change =
      state &&
      rules.set &&
      !item.unlimited &&
      !item.source &&
      planChange(state, allocations, { figure: rules.set, count }, sales.get(item.sku));
    const faults = state
      ? differences(state, { input, item }, rules, Boolean(change))
      : obstacles(input, stored, wanted);
    if (!state && faults.length === 0) faults.push(...(tangled.has(entry) ? [TANGLED] : faultsInMaking(item, draft)));
    if (twin !== null && !rules.allowSimilar) {
      const message = `"${item.sku}" would be a second item beside "${twin}". Spell them alike, or pass --allow-similar if they are two.`;
      faults.push({ field: "sku", message });
    }
    conflicts.push(...faults.map((fault) => ({ index, ...fault })));
    if (faults.length > 0) {
      if (rules.skipConflicts) wanted.delete(item.sku);
      continue;
    }
    if (change) plan.toChange.push(change);
    else if (state) plan.existing.push(item.sku);
    else {
      // Its sales were refunded, so all its stock would go on sale again.
      plan.toCreate.push(input.cancelled ? { ...item, paused: true } : item);
      draft.accept(item);
    }
  }
  return plan;
}

/** The source gets its id when it is stored. */
function toImported(input: ImportedItem): NewItem {
  const item = toNewItem(input);
  return input.allocatedFrom ? { ...item, source: { itemId: 0, sku: input.allocatedFrom } } : item;
}

/** With their allocations and the pools of their pools. Only `byId` has those that are archived. */
async function readStored(
  pool: ConnectionPool,
  skus: readonly string[],
): Promise<{ stored: Map<string, ItemState>; byId: Map<number, ItemState> }> {
  const [stored, byId] = [new Map<string, ItemState>(), new Map<number, ItemState>()];
  async function read(refs: readonly ItemRef[]): Promise<void> {
    for (let start = 0; start < refs.length; start += ITEMS_AT_ONCE) {
      for (const state of await pool.one(findItems(refs.slice(start, start + ITEMS_AT_ONCE)))) {
        byId.set(state.settings.id, state);
        if (state.settings.ended !== "archived") stored.set(state.settings.sku, state);
      }
    }
  }
  await read(skus);
  for (const { settings } of [...byId.values()]) {
    const allocations = liveAllocationsOf(settings).map(({ itemId }) => itemId);
    // In one snapshot with their source, since units move between them.
    if (allocations.length > 0) await read([settings.id, ...allocations]);
  }
  for (let depth = 0; depth < MAX_POOL_DEPTH; depth++) {
    const pools = [...byId.values()].flatMap(({ settings }) => settings.pools.map(({ itemId }) => itemId));
    await read([...new Set(pools)].filter((id) => !byId.has(id)));
  }
  return { stored, byId };
}

const TANGLED: Fault = {
  field: "pools",
  message: `Its pools or its source lead round in a circle, or are more than ${MAX_POOL_DEPTH} deep.`,
};

function faultsInMaking(item: NewItem, draft: Draft): Fault[] {
  const [inPools, inSource] = [draft.faultInPools(item), draft.faultInSource(item)];
  if (inPools) return [{ field: "pools", message: `Pools ${inPools}.` }];
  return inSource ? [{ field: "allocatedFrom", message: inSource }] : [];
}

/** Why a new item cannot be created. */
function obstacles(
  input: ImportedItem,
  stored: ReadonlyMap<string, ItemState>,
  wanted: ReadonlyMap<string, Wanted>,
): Fault[] {
  if (input.hasUnits) {
    const message = `"${input.sku}" has named units, which this file does not list. Create it with \`units import\`.`;
    return [{ field: "hasUnits", message }];
  }
  return poolSkusOf(input).flatMap((sku) => {
    const found = stored.get(sku)?.settings ?? wanted.get(sku)?.item;
    return found && !found.rehearsal
      ? []
      : { field: "pools", message: `No item has the sku "${sku}", in the file or the database.` };
  });
}

/** Only the settings that the input states are compared. */
function differences(
  state: ItemState,
  { input, item }: Omit<Wanted, "index">,
  rules: ImportRules,
  isCountOff: boolean,
): Fault[] {
  if (rules.skipExisting) return [];
  const existing = {
    ...state.settings,
    stock: state.stock,
    pools: state.settings.pools.map(({ sku, each }) => ({ sku, quantity: each })),
  };
  const exists = `"${item.sku}" exists`;
  const hasUnits = existing.unitCount !== null;
  const { units, hasUnits: saysUnits = units ? true : hasUnits, allocatedFrom, ...rest } = input;
  const { allocated: _allocated, cancelled: _cancelled, ...stated } = rest;
  if (existing.unlimited !== item.unlimited) {
    const message = existing.unlimited
      ? `"${item.sku}" is unlimited, so it has no stock.`
      : `${exists}, and is not unlimited.`;
    return [{ field: existing.unlimited ? "stock" : "unlimited", message }];
  }
  const source = existing.source?.sku;
  if (allocatedFrom !== undefined && allocatedFrom !== source)
    return [{ field: "allocatedFrom", message: `${exists}, and is no allocation of "${allocatedFrom}".` }];
  // Only an export says what its row is. Any other count would be taken off the source's a second time.
  if (source && !units && ((rules.set && !allocatedFrom) || existing.stock !== item.stock)) {
    const message = `"${item.sku}" is an allocation, so its stock cannot be set. A count of "${source}" includes it.`;
    return [{ field: "stock", message }];
  }
  if (saysUnits !== hasUnits)
    return [{ field: "hasUnits", message: `${exists}, ${hasUnits ? "with" : "without"} named units.` }];
  if (units && existing.secret !== item.secret) {
    const advice = existing.secret ? "are secret. Pass --secret." : "are not secret. Leave out --secret.";
    return [{ field: "secret", message: `${exists}, and its units ${advice}` }];
  }
  if (hasUnits && isCountOff) {
    const message = `"${item.sku}" has named units, so its stock cannot be set. Add or remove those instead.`;
    return [{ field: "stock", message }];
  }
  const show = (value: unknown): string =>
    JSON.stringify(
      Array.isArray(value) ? value.toSorted((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b))) : value,
    );
  return (Object.keys(stated) as (keyof typeof stated)[])
    .filter((field) => show(existing[field]) !== show(item[field]) && !(field === "stock" && rules.set))
    .map((field) => {
      const advice =
        field === "stock"
          ? "Pass --set stock or --set unsold to change it, or --skip-existing."
          : `An import changes no setting: use \`items update\`${units || rules.set ? "" : ", or pass --skip-existing"}.`;
      return { field, message: `${exists}, with ${field} ${show(existing[field])}. ${advice}` };
    });
}

/** All of it or nothing, in one transaction. */
export async function inOneImport(pool: ConnectionPool, work: (session: Session) => Promise<void>): Promise<void> {
  try {
    await transact(pool, { timeoutMs: IMPORT_TIMEOUT_MS }, work);
  } catch (error) {
    if (!isFailure(error, "duplicate", "lock_wait", "deadlock")) throw error;
    const message = "Somebody else is creating or changing some of these items. Nothing was imported; try again.";
    throw new StockgateError("busy", message);
  }
}
