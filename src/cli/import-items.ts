import { createItems, planImport } from "../inventory/import-items.js";
import { requireMigrated } from "../mysql/migrate.js";
import { startProgress } from "./progress.js";
import { readItems, type SheetError } from "./read-items.js";
import { printable, printJson } from "./terminal.js";
import { withPool } from "./with-pool.js";
import { count } from "./words.js";

const MAX_ERRORS_SHOWN = 50;

type ImportOptions = { json?: boolean; dryRun?: boolean; skipExisting?: boolean; ignore?: string[] };

export async function runImport(file: string, options: ImportOptions): Promise<void> {
  const { json, dryRun = false, skipExisting = false } = options;
  const { rows, errors } = await readItems(file, options.ignore ?? []);
  if (errors.length > 0) return refuse(errors, options);

  await withPool(async (pool) => {
    await requireMigrated(pool);
    const inputs = rows.map((row) => row.input);
    const { toCreate, existing, conflicts } = await planImport(pool, inputs, skipExisting);
    const located = conflicts.map(({ index, field, message }) => ({
      row: rows[index]?.number,
      column: field,
      message,
    }));
    if (located.length > 0) return refuse(located, options);

    const progress = startProgress("Importing", toCreate.length);
    if (!dryRun) await createItems(pool, toCreate, progress.advanceTo).finally(progress.stop);
    if (json) return printJson({ ok: true, created: toCreate.length, existing, dryRun });
    const unchanged = existing > 0 ? ` Left ${count(existing, "existing item")} unchanged.` : "";
    console.log(`${dryRun ? "Would create" : "Created"} ${count(toCreate.length, "item")}.${unchanged}`);
  });
}

function refuse(errors: readonly SheetError[], { json }: ImportOptions): void {
  process.exitCode = 1;
  if (json) printJson({ ok: false, errors });
  else printErrors(errors);
}

function printErrors(errors: readonly SheetError[]): void {
  for (const { row, column, message } of errors.slice(0, MAX_ERRORS_SHOWN)) {
    const place = row === undefined ? "" : `Row ${row}${column === undefined ? "" : `, column ${column}`}: `;
    console.error(printable(place + message));
  }
  const more = errors.length > MAX_ERRORS_SHOWN ? " --json lists them all." : "";
  console.error(`stockgate: The file has ${count(errors.length, "error")}, so nothing was imported.${more}`);
}
