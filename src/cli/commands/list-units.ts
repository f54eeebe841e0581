import { Bitmap } from "../../features/seats/bitmap.js";
import type { Unit } from "../../features/seats/types.js";
import type { Gateway } from "../../gateway/gateway.js";
import { parse } from "../../ledger/parse.js";
import { unknownItem } from "../../ledger/refusals.js";
import { DEFAULT_PAGE_SIZE, pageSize } from "../../ledger/values.js";
import { exportRows } from "../files/export-rows.js";
import { UsageError } from "../settings.js";
import { type JsonOption, showPage } from "../show.js";
import { printable, printJson, table } from "../terminal.js";
import { withGateway } from "../with-gateway.js";

const COLUMNS = ["id", "section", "row", "place", "rank", "x", "y", "accessible", "free", "label"] as const;

type ListedUnit = Unit & { free: boolean };
type ListFlags = JsonOption & { free?: boolean; section?: string; row?: string; limit?: number; after?: string };

async function unitsOf({ items }: Gateway, sku: string): Promise<ListedUnit[]> {
  const item = await items.get(sku);
  if (!item) throw new Error(printable(unknownItem(sku).message));
  if (item.secret)
    throw new Error(printable(`The units of "${sku}" are secret. ${item.available} of ${item.stock} are free.`));
  for (;;) {
    const [plan, availability] = [await items.units(sku), await items.availability(sku)];
    if (!plan || !availability) throw new Error(printable(`"${sku}" has no named units.`));
    // Units were added or removed in between, so the bits belong to another plan.
    if (plan.version !== availability.version) continue;
    const free = new Bitmap(availability.free);
    return plan.units.map((unit, at) => ({ ...unit, free: free.has(at) }));
  }
}

export function listUnits(
  sku: string,
  { json, free, section, row, after, limit = DEFAULT_PAGE_SIZE }: ListFlags,
): Promise<void> {
  parse(pageSize, limit, "limit");
  return withGateway(async (gateway) => {
    const all = await unitsOf(gateway, sku);
    const start = all.findIndex(({ id }) => id === after) + 1;
    if (after !== undefined && start === 0) throw new UsageError("--after must be the id of one of the item's units.");
    const matching = all
      .slice(start)
      .filter(
        (unit) => (unit.free || !free) && unit.section === (section ?? unit.section) && unit.row === (row ?? unit.row),
      );
    const units = matching.slice(0, limit);
    const next = matching.length > limit ? (units.at(-1)?.id ?? null) : null;
    if (json) return printJson({ units, next });
    showPage(units, next, unitTable);
    console.log(`${all.filter((unit) => unit.free).length} of the item's ${all.length} units are free.`);
  });
}

function unitTable(units: readonly ListedUnit[]): string {
  const cell = (value: string | number | boolean | null): string | number =>
    typeof value === "boolean" ? (value ? "yes" : "no") : (value ?? "");
  return table(
    [...COLUMNS],
    units.map((unit) => COLUMNS.map((column) => cell(unit[column]))),
  );
}

export function exportUnits(sku: string, file: string | undefined, { json = false }: JsonOption): Promise<void> {
  return withGateway(async (gateway) => {
    const units = await unitsOf(gateway, sku);
    async function* pages(): AsyncGenerator<ListedUnit[]> {
      while (units.length > 0) yield units.splice(0, 10_000);
    }
    const rowsOf = (unit: ListedUnit): object[] => [{ sku, ...unit }];
    await exportRows({ noun: "unit", pages: pages(), columns: ["sku", ...COLUMNS], rowsOf }, file, json);
  });
}
