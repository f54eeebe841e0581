import { stat } from "node:fs/promises";
import type { ImportPlan } from "../../features/items/import/import-items.js";
import type { Importer } from "../../features/items/import/importer.js";
import type { StockChange, Synced } from "../../features/items/import/sync-stock.js";
import { setStockInput } from "../../features/items/inputs.js";
import type { StockCount } from "../../features/items/stock-count.js";
import { StockgateError } from "../../ledger/errors.js";
import { groupBy } from "../../ledger/group-by.js";
import { parse } from "../../ledger/parse.js";
import { time } from "../../ledger/values.js";
import type { SheetFlags } from "../files/columns.js";
import { byRow, type FileError } from "../files/file-errors.js";
import type { Repeats } from "../files/merge-repeats.js";
import { type ItemRow, readItems } from "../files/read-items.js";
import { printErrors, refuseFile } from "../files/report-errors.js";
import { startProgress } from "../progress.js";
import { UsageError } from "../settings.js";
import type { JsonOption } from "../show.js";
import { printable, printJson } from "../terminal.js";
import { withGateway } from "../with-gateway.js";
import { count } from "../words.js";

type ImportOptions = JsonOption &
  SheetFlags & {
    dryRun?: boolean;
    skipExisting?: boolean;
    skipBadRows?: boolean;
    repeats?: Repeats;
    set?: StockCount["figure"];
    new?: "create" | "skip";
    allowSimilar?: boolean;
    asOf?: string;
    actor?: string;
    reason?: string;
  };

type Unknown = { row: number | undefined; sku: string; similar: string | null };
type Outdated = { row: number | undefined; sku: string; countedAt: string };
type Outcome = Synced & { skipped: FileError[]; unknown: Unknown[]; outdated: Outdated[]; asOf: string | undefined };

const NEW_ADVICE =
  "Correct the skus that no item has, or pass --new create to create them or --new skip to pass over them.";
const SKIP_ADVICE = " --skip-bad-rows imports the other rows.";

export async function runImport(file: string, options: ImportOptions): Promise<void> {
  const { json, skipExisting, skipBadRows, allowSimilar, set, actor, reason } = options;
  if (!set && (actor ?? reason ?? options.new ?? options.asOf) !== undefined)
    throw new UsageError("--actor, --reason, --new and --as-of go with --set.");
  if (set === "stock" && options.asOf !== undefined)
    throw new UsageError("--as-of goes with --set unsold, since no sale changes a count of the whole stock.");
  parse(setStockInput, { idempotencyKey: "-", stock: 0, actor, reason }, "flags");
  if (options.asOf !== undefined && options.asOf !== "now") parse(time, options.asOf, "--as-of");
  const sheet = await readItems(file, options);
  if (sheet.errors.length > 0 && !(skipBadRows && sheet.rows.length > 0))
    return refuseFile(sheet.errors, json, sheet.rows.length > 0 ? SKIP_ADVICE : "");

  const bySku = [...groupBy(sheet.rows, ({ input }) => input.sku).values()] as [ItemRow, ...ItemRow[]][];
  // One warehouse's count would pass for the whole stock, so a repeated sku is skipped altogether.
  const firsts = skipBadRows ? bySku.filter((same) => same.length > 1).map(([first]) => repeatedBelow(first)) : [];
  const rows = bySku.filter((same) => !skipBadRows || same.length === 1).map(([first]) => first);

  const asOf = await timeOfCount(file, options);
  await withGateway(async (_gateway, importer) => {
    const inputs = rows.map((row) => row.input);
    const onlyExisting = set && options.new !== "create";
    const rules = { skipExisting, skipConflicts: skipBadRows, set, asOf, onlyExisting, allowSimilar };
    const plan = await importer.plan(inputs, rules).catch((error: unknown) => explainBadTime(error, asOf));
    const conflicts = plan.conflicts.map(({ index, field, message }) => ({
      row: rows[index]?.number,
      column: field,
      message,
    }));
    const errors = [...sheet.errors, ...sheet.repeats, ...firsts, ...conflicts].sort(byRow);
    const goodRows = [plan.toCreate, plan.toChange, plan.existing, plan.unknown, plan.outdated].flat().length;
    if (errors.length > 0 && !(skipBadRows && goodRows > 0)) return refuseFile(errors, json);
    const synced = options.dryRun ? { done: plan.toChange, failure: null } : await apply(importer, plan, asOf, options);
    const unknown = plan.unknown.map(({ index, sku, similar }) => ({ row: rows[index]?.number, sku, similar }));
    const outdated = plan.outdated.map(({ index, ...item }) => ({ row: rows[index]?.number, ...item }));
    report(plan, { ...synced, skipped: errors, unknown, outdated, asOf }, options);
  });
}

/** Undefined for now, and for a count of the whole stock, which no sale changes. */
async function timeOfCount(file: string, { set, asOf }: ImportOptions): Promise<string | undefined> {
  if (set !== "unsold" || asOf === "now") return undefined;
  return (asOf ? new Date(asOf) : (await stat(file)).mtime).toISOString();
}

function explainBadTime(error: unknown, asOf: string | undefined): never {
  if (!(error instanceof StockgateError) || error.field !== "asOf") throw error;
  const problem = error.message.replace(/^asOf |\..*/g, "");
  throw new UsageError(`The time of the count, ${asOf}, ${problem}. Pass --as-of with another time, or --as-of now.`);
}

function repeatedBelow({ number, input }: ItemRow): FileError {
  return { row: number, column: "sku", message: `A later row has "${input.sku}" too.` };
}

async function apply(
  importer: Importer,
  plan: ImportPlan,
  asOf: string | undefined,
  { set, actor, reason }: ImportOptions,
): Promise<Synced> {
  const creating = startProgress("Importing", plan.toCreate.length);
  await importer.create(plan.toCreate, creating.advanceTo).finally(creating.stop);
  if (!set) return { done: [], failure: null };
  // A count that changes nothing must still keep an older one out.
  await importer.noteCounts([...plan.existing, ...plan.toCreate.map(({ sku }) => sku)], asOf);
  const setting = startProgress("Setting stock", plan.toChange.length);
  const terms = { figure: set, actor: actor ?? null, reason: reason ?? null };
  return importer.sync(plan.toChange, terms, setting.advanceTo).finally(setting.stop);
}

function report(
  plan: ImportPlan,
  { done, failure, skipped, unknown, outdated, asOf }: Outcome,
  options: ImportOptions,
): void {
  const { json, dryRun = false, set, skipBadRows } = options;
  const [created, existing] = [plan.toCreate.length, plan.existing.length];
  const all = done.map(({ sku, from, to, count, short }) => ({ sku, from, to, count, short }));
  const [changes, short] = [all.filter(({ from, to }) => from !== to), all.filter((change) => change.short > 0)];
  const advice = unknown.length > 0 && options.new !== "skip" ? NEW_ADVICE : null;
  const message = failure ? `Stopped before the end, so run the import again. ${failure}` : advice;
  if (message) process.exitCode = 1;
  if (json) {
    const more = {
      ...(set && { changes, short, unknown, outdated, asOf: asOf ?? null }),
      ...(skipBadRows && { skipped }),
      ...(message && { message }),
    };
    printJson({ ok: !message, created, existing, dryRun, ...more });
    return;
  }

  printErrors([...skipped, ...unknown.map(describeUnknown), ...outdated.map(describeOutdated)].sort(byRow));
  if (asOf) {
    const source = options.asOf ? "" : ", when the file was last changed (--as-of says otherwise)";
    console.log(`Counted at ${asOf}${source}. Sales and withdrawals since then are taken off.`);
  }
  if (dryRun && set) {
    for (const { sku, stock, unlimited } of plan.toCreate)
      console.log(printable(`${sku}: new, ${unlimited ? "unlimited" : `with ${stock}`}`));
    for (const { sku, from, to } of changes) console.log(printable(`${sku}: ${set} ${from} → ${to}`));
  }
  for (const change of short) console.log(printable(describeShort(change, set)));
  const skippedRows = new Set(skipped.map(({ row }) => row)).size;
  const sentences = [
    `${dryRun ? "Would create" : "Created"} ${count(created, "item")}.`,
    set && `${dryRun ? "Would change" : "Changed"} ${count(changes.length, "item")}.`,
    existing > 0 && `Left ${count(existing, "existing item")} unchanged.`,
    short.length > 0 && `${count(short.length, "item")} fell short.`,
    unknown.length > 0 && `Passed over ${count(unknown.length, "unknown sku")}.`,
    outdated.length > 0 && `Passed over ${count(outdated.length, "item")} with a later count.`,
    skippedRows > 0 && `Skipped ${count(skippedRows, "row")}.`,
  ];
  console.log(sentences.filter(Boolean).join(" "));
  if (message) console.error(`stockgate: ${printable(message)}`);
}

function describeUnknown({ row, sku, similar }: Unknown): FileError {
  return { row, column: "sku", message: `No item has the sku "${sku}".${similar ? ` Is it "${similar}"?` : ""}` };
}

function describeOutdated({ row, sku, countedAt }: Outdated): FileError {
  return { row, column: "stock", message: `"${sku}" was counted later, at ${countedAt}, and that count stands.` };
}

function describeShort({ sku, to, count, short }: StockChange, set: ImportOptions["set"]): string {
  const since = count + short - to;
  const sales = since === 0 ? "" : `, ${Math.abs(since)} ${since > 0 ? "sold or withdrawn" : "restocked"} since`;
  return `${sku}: ${short} short. The file has ${count}${sales}, but holds${set === "stock" ? " and sales" : ""} have ${to}.`;
}
