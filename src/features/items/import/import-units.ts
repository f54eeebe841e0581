import type { Engine } from "../../../engine/engine.js";
import { MAX_UNITS } from "../../../ledger/values.js";
import type { ConnectionPool } from "../../../platform/mysql/connection-pool.js";
import { mayBeCode } from "../../seats/codes.js";
import type { UnitInput } from "../../seats/new-units.js";
import { asBefore, toUnits } from "../../seats/new-units.js";
import { spotOf } from "../../seats/plan.js";
import type { Unit } from "../../seats/types.js";
import { findTakenCodes, type TakenCode } from "../codes.js";
import type { CreateItemInput } from "../inputs.js";
import { type NewItem, toNewItem } from "../new-item.js";
import { findUnitFigures, readUnits } from "../units.js";
import { type Addition, addUnits } from "./add-units.js";
import { inOneImport, planImport } from "./import-items.js";
import { createItems } from "./new-items.js";

export type UnitsOfItem = CreateItemInput & { units: UnitInput[] };

/** `item` is the index of an input, and `unit` that of one of its units. No message has an id, which may be a secret. */
export type UnitConflict = { item: number; unit?: number; field?: string; message: string };

/** `add` lets existing items gain units, and `restore` takes in those too that were removed. */
export type UnitImportRules = Partial<Record<"add" | "restore" | "allowSimilar", boolean | undefined>>;

export type UnitImportPlan = {
  toCreate: NewItem[];
  toAdd: Addition[];
  /** How many of the units are stored as described. */
  existing: number;
  /** How many stay removed. */
  removed: number;
  conflicts: UnitConflict[];
};

/** Sets the inputs beside the stored items and their units. */
export async function planUnitImport(
  pool: ConnectionPool,
  inputs: readonly UnitsOfItem[],
  { add, restore, allowSimilar }: UnitImportRules,
): Promise<UnitImportPlan> {
  const { toCreate, conflicts } = await planImport(pool, inputs, { allowSimilar });
  const plan: UnitImportPlan = {
    toCreate,
    toAdd: [],
    existing: 0,
    removed: 0,
    conflicts: conflicts.map(({ index, message }) => ({ item: index, message })),
  };
  if (conflicts.length > 0) return plan;

  const codes = new Map<UnitInput, TakenCode>();
  for (const { units, secret } of inputs) {
    const checked = secret ? units : units.filter(mayBeCode);
    for await (const code of findTakenCodes(pool, checked)) codes.set(checked[code.at] as UnitInput, code);
  }
  const isRevoked = (input: UnitInput): boolean => !restore && codes.get(input)?.removed === true;

  const created = new Map(toCreate.map(({ sku }, at) => [sku, at]));
  const arriving = new Set<UnitInput>();
  for (const input of inputs.filter(({ sku }) => created.has(sku))) {
    const units = input.units.filter((unit) => !isRevoked(unit));
    for (const unit of units) arriving.add(unit);
    plan.removed += input.units.length - units.length;
    if (units.length < input.units.length) toCreate[created.get(input.sku) as number] = toNewItem({ ...input, units });
  }
  /** Ids that an item has and that the file does not give it, with that item's sku. */
  const unlisted = new Map<string, string>();
  for (const [item, { sku, units }] of inputs.entries()) {
    const [figures] = created.has(sku) ? [] : await pool.one(findUnitFigures([sku]));
    if (!figures) continue;
    const all = await readUnits(pool, figures);
    const stored = all.filter((_, ordinal) => !figures.removed.has(ordinal));
    const former = new Map(all.filter((_, ordinal) => figures.removed.has(ordinal)).map((unit) => [unit.id, unit]));
    for (const { id } of stored) former.delete(id);
    const storedIds = new Set(stored.map(({ id }) => id));
    const staysRemoved = (input: UnitInput): boolean =>
      former.has(input.id) ? !restore : isRevoked(input) && !storedIds.has(input.id);
    const withFormer = (input: UnitInput): UnitInput => asBefore(input, former.get(input.id));
    const listed = new Set(units.map(({ id }) => id));
    for (const { id } of stored) if (!listed.has(id)) unlisted.set(id, sku);
    const added = newAmong(units, stored, { staysRemoved, withFormer }, (conflict) =>
      plan.conflicts.push({ item, ...conflict }),
    );
    const removed = units.filter(staysRemoved).length;
    plan.removed += removed;
    plan.existing += units.length - added.length - removed;
    if (added.length === 0) continue;
    for (const input of added) arriving.add(input);
    plan.toAdd.push({
      itemId: figures.id,
      sku,
      secret: figures.secret,
      firstOrdinal: figures.count,
      removed: [...all.keys()].filter((ordinal) => figures.removed.has(ordinal)),
      units: toUnits(added.map(withFormer), figures.count),
    });
    const refuse = (message: string): number => plan.conflicts.push({ item, message });
    if (stored.length + added.length > MAX_UNITS) refuse(`"${sku}" would have more than 500,000 units.`);
    else if (!add) refuse(`"${sku}" exists, and lacks ${added.length} of the file's units. --add adds them.`);
  }

  for (const [item, { sku, units }] of inputs.entries()) {
    const holders = new Map<number, string | null>();
    for (const [at, { id }] of units.entries()) if (unlisted.has(id)) holders.set(at, unlisted.get(id) as string);
    for (const [at, input] of units.entries()) {
      const code = codes.get(input);
      if (code && !code.removed && code.holder !== sku) holders.set(at, code.holder);
    }
    for (const [unit, holder] of holders) {
      if (arriving.has(units[unit] as UnitInput))
        plan.conflicts.push({ item, unit, field: "id", message: soldTwice(holder) });
    }
  }
  return plan;
}

function soldTwice(holder: string | null): string {
  if (holder === null) return "An item that has been archived sold this code. Take it out of the file.";
  return `"${holder}" has this unit, so it would be sold twice. Remove it there with \`items adjust\` first.`;
}

/** Creates the new items and adds to the others, or does neither. */
export function importUnits(
  pool: ConnectionPool,
  engine: Engine,
  { toCreate, toAdd }: UnitImportPlan,
  onProgress: (done: number) => void,
): Promise<void> {
  let done = 0;
  const onUnits = (written: number): void => {
    done += written;
    onProgress(done);
  };
  return inOneImport(pool, async (session) => {
    await createItems(session, toCreate, { onUnits });
    await addUnits(session, engine, toAdd, onUnits);
  });
}

/** The units that are not stored yet. Of the others, only what the file states is compared. */
function newAmong(
  units: readonly UnitInput[],
  stored: readonly Unit[],
  { staysRemoved, withFormer }: { staysRemoved(input: UnitInput): boolean; withFormer(input: UnitInput): UnitInput },
  report: (conflict: Omit<UnitConflict, "item">) => void,
): UnitInput[] {
  const byId = new Map(stored.map((unit) => [unit.id, unit]));
  const spots = new Set(stored.map(spotOf));
  return units.filter((input, unit) => {
    if (staysRemoved(input)) return false;
    const found = byId.get(input.id);
    if (!found) {
      const { section = null, row = null, place = null } = withFormer(input);
      const spot = spotOf({ section, row, place });
      if (spot !== null && spots.has(spot))
        report({ unit, field: "place", message: "The item has another seat in this section, row and place." });
      return true;
    }
    // An earlier release stored no label for the seats of the same file.
    const stated = (Object.keys(input) as (keyof Unit)[]).filter((name) => name !== "label" || found.label !== null);
    const field = stated.find((name) => (input[name] ?? found[name]) !== found[name]);
    if (field) {
      const advice = "An import changes no unit: remove it with `items adjust`, and import it with --add --restore.";
      report({ unit, field, message: `This unit exists, with ${field} ${JSON.stringify(found[field])}. ${advice}` });
    }
    return false;
  });
}
