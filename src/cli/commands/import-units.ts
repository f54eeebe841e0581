import type { UnitImportPlan, UnitImportRules, UnitsOfItem } from "../../features/items/import/import-units.js";
import { createItemInput, updateItemInput } from "../../features/items/inputs.js";
import { groupBy } from "../../ledger/group-by.js";
import { parse } from "../../ledger/parse.js";
import { name } from "../../ledger/values.js";
import { refuseFile } from "../files/report-errors.js";
import { errorAt, type FileUnit } from "../files/units/file-unit.js";
import { readUnitFile, type UnitFileFlags } from "../files/units/read-units.js";
import { type SettingFlags, toSettings } from "../item-flags.js";
import { startProgress } from "../progress.js";
import { UsageError } from "../settings.js";
import type { JsonOption } from "../show.js";
import { printable, printJson } from "../terminal.js";
import { withGateway } from "../with-gateway.js";
import { count } from "../words.js";

const MAX_ITEMS = 1000;

type ImportOptions = JsonOption &
  UnitFileFlags &
  UnitImportRules &
  SettingFlags & { dryRun?: boolean; prefix?: string };

export async function runUnitImport(file: string, options: ImportOptions): Promise<void> {
  const { json, dryRun = false, secret = false, prefix = "" } = options;
  const settings = Object.fromEntries(
    Object.entries(toSettings(options)).filter(([flag]) => flag in updateItemInput.shape),
  );
  if (options.sku !== undefined) parse(name, options.sku, "--sku");
  else if (options.header === false) throw new UsageError("--no-header needs --sku, which names the item.");
  const { units, errors } = await readUnitFile(file, options);
  if (errors.length > 0) return refuseFile(errors, json);
  const groups = [...groupBy(units, ({ sku }) => prefix + sku)];
  if (groups.length > MAX_ITEMS)
    return refuseFile([{ message: "The file has more than 1,000 items. Split it." }], json);
  const inputs = groups.map(([sku, ofItem]): UnitsOfItem => {
    const item = parse(createItemInput, { ...settings, sku, secret, units: [] }, "flags");
    return { ...item, units: ofItem.map(({ unit }) => unit) };
  });

  await withGateway(async (_gateway, importer) => {
    const plan = await importer.planUnits(inputs, options);
    const conflicts = plan.conflicts.map(({ item, unit, field, message }) =>
      unit === undefined ? { message } : errorAt(groups[item]?.[1][unit] as FileUnit, field, message),
    );
    if (conflicts.length > 0) return refuseFile(conflicts, json);
    const codes =
      options.secret === undefined && plan.toCreate.find(({ units }) => units?.every(({ place }) => place === null));
    if (codes) {
      const message =
        `The units of "${codes.sku}" have no places, so they may be codes. ` +
        "Pass --secret if only its buyer may see one, or --no-secret if anybody with a key may list them all.";
      return refuseFile([{ message }], json);
    }
    if (!dryRun) {
      const progress = startProgress("Importing", units.length - plan.existing - plan.removed);
      await importer.storeUnits(plan, progress.advanceTo).finally(progress.stop);
    }
    report(plan, dryRun, json);
  });
}

function report(
  { toCreate, toAdd, existing, removed }: UnitImportPlan,
  dryRun: boolean,
  json: boolean | undefined,
): void {
  const created = toCreate.map(({ sku, stock }) => ({ sku, units: stock }));
  const added = toAdd.map(({ sku, units }) => ({ sku, units: units.length }));
  const lines = [
    ...created.map(({ sku, units }) => `${dryRun ? "Would create" : "Created"} "${sku}" with ${count(units, "unit")}.`),
    ...added.map(({ sku, units }) => `${dryRun ? "Would add" : "Added"} ${count(units, "unit")} to "${sku}".`),
    ...(existing > 0 ? [`Left ${count(existing, "existing unit")} unchanged.`] : []),
    ...(removed > 0 ? [`Left out ${count(removed, "removed unit")}, which --add --restore would bring back.`] : []),
  ];
  if (json) printJson({ ok: true, created, added, existing, removed, dryRun });
  else console.log(lines.map(printable).join("\n"));
}
