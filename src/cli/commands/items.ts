import { type Command, Option } from "commander";
import type { ListItemsQuery, UpdateItemInput } from "../../features/items/inputs.js";
import { COUNTED_FIGURES } from "../../features/items/stock-count.js";
import type { Gateway } from "../../gateway/gateway.js";
import type { Item } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import { exportRows } from "../files/export-rows.js";
import { EXPORTED_COLUMNS, rowOf } from "../files/item-cells.js";
import { addAttribution, addPaging, changesOf, integer } from "../flags.js";
import { addSettings, addSheetFlags, type SettingFlags, toSettings } from "../item-flags.js";
import { UsageError } from "../settings.js";
import { itemTable, type JsonOption, showOne, showPage, showResult } from "../show.js";
import { printJson } from "../terminal.js";
import { everyPage, withGateway } from "../with-gateway.js";
import { addStockCommands } from "./change-stock.js";
import { addMoveCommands } from "./move-stock.js";

const CLEARABLE = ["shards", "per-user-limit", "opens-at", "closes-at", "category", "max-hold-ms", "pools", "limits"];

type Settings = UpdateItemInput & SettingFlags & JsonOption;

export function addItemCommands(program: Command): void {
  const items = program.command("items").description("create, read, change, import and export items");

  addAttribution(addSettings(items.command("create <sku>").description("create an item")))
    .addOption(new Option("--stock <units>", "how many there are").argParser(integer).conflicts("unlimited"))
    .option("--unlimited", "it has no stock of its own, and never runs out")
    .action((sku: string, { json, ...flags }: Settings & { stock?: number; unlimited?: boolean }) => {
      if ((flags.stock ?? flags.unlimited) === undefined) throw new UsageError("Give either --stock or --unlimited.");
      return withGateway(async ({ items }) => showResult(await items.create({ ...toSettings(flags), sku }), { json }));
    });

  items
    .command("get <sku>")
    .description("show an item and its figures")
    .action((sku: string, options: JsonOption) =>
      withGateway(async (gateway) => showOne(await gateway.items.get(sku), unknownItem(sku), options)),
    );

  addPaging(items.command("list").description("list items in order of sku")).action(list);

  addAttribution(
    addSettings(items.command("update <sku>").description("change an item's settings, in the middle of a sale too")),
  )
    .option("--no-paused", "sell again")
    .option("--no-pool-only", "sell it by itself too")
    .addOption(new Option("--clear <setting...>", "go back to the default").choices(CLEARABLE))
    .action(update);

  addStockCommands(items);
  addMoveCommands(items);

  addSheetFlags(
    items.command("import <file>").description("create the items in a CSV file or workbook, or apply its stock counts"),
  )
    .option("--dry-run", "only check the file, and show what would change")
    .option("--skip-existing", "pass over items that exist, even where the file differs")
    .option("--skip-bad-rows", "list the rows with errors, and import the rest")
    .addOption(
      new Option("--repeats <meaning>", "the rows of one sku each have the same total, or parts to sum").choices([
        "same",
        "sum",
      ]),
    )
    .addOption(
      new Option("--set <figure>", "set this figure of existing items to the file's stock")
        .choices(COUNTED_FIGURES)
        .conflicts("skipExisting"),
    )
    .addOption(
      new Option("--new <action>", "with --set: what to do with skus that no item has").choices(["create", "skip"]),
    )
    .option(
      "--as-of <time>",
      "with --set unsold: when it was counted, or now (default: when the file was last changed)",
    )
    .option("--actor <name>", "with --set: who counted, for the event feed")
    .option("--reason <text>", "with --set: for the event feed")
    .action(async (file, options) => (await import("./import-items.js")).runImport(file, options));

  items
    .command("export [file]")
    .description("write every item as CSV, by default to standard output")
    .action(exportAll);

  for (const command of items.commands) command.option("--json", "print the result as JSON");
}

function list({ json, ...query }: ListItemsQuery & JsonOption): Promise<void> {
  return withGateway(async (gateway) => {
    const page = await gateway.items.list(query);
    if (json) printJson(page);
    else showPage(page.items, page.next, itemTable);
  });
}

function update(
  sku: string,
  { json, clear = [], actor, reason, ...given }: Settings & { clear?: string[] },
): Promise<void> {
  const changes = changesOf(toSettings(given), clear, "items update");
  return withGateway(async (gateway) =>
    showResult(await gateway.items.update(sku, { ...changes, actor, reason }), { json }),
  );
}

export async function* everyItem(gateway: Gateway): AsyncGenerator<Item[]> {
  for await (const page of everyPage(gateway.items.list)) yield page.items;
}

function exportAll(file: string | undefined, { json = false }: JsonOption): Promise<void> {
  const rowsOf = (item: Item): object[] => [rowOf(item)];
  return withGateway((gateway) =>
    exportRows({ noun: "item", pages: everyItem(gateway), columns: EXPORTED_COLUMNS, rowsOf }, file, json),
  );
}
