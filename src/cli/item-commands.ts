import { type Command, Option } from "commander";
import type { ListItemsQuery, UpdateItemInput } from "../domain/inputs.js";
import { unknownItem } from "../domain/refusals.js";
import type { Item } from "../domain/types.js";
import type { Gateway } from "../gateway/gateway.js";
import { exportRows } from "./export-rows.js";
import { addKey, addPaging, collect, integer, withKey } from "./flags.js";
import { CELL_READERS, FIGURES, poolsCell } from "./item-cells.js";
import { UsageError } from "./settings.js";
import { itemTable, type JsonOption, showOne, showPage, showResult } from "./show.js";
import { printJson } from "./terminal.js";
import { everyPage, withGateway } from "./with-gateway.js";

const CLEARABLE = ["shards", "per-user-limit", "opens-at", "closes-at", "category"];

type Settings = UpdateItemInput & JsonOption;
type Adjustment = JsonOption & { delta: number; reason?: string; key?: string };

function addSettings(command: Command): Command {
  return command
    .option("--shards <count>", "rows to spread the stock over", integer)
    .option("--per-user-limit <units>", "the most that one user may have held or sold", integer)
    .option("--opens-at <time>", "such as 2030-01-31T09:00:00+01:00")
    .option("--closes-at <time>", "likewise")
    .option("--category <label>", "a label of your own")
    .option("--paused", "refuse every buyer");
}

export function addItemCommands(program: Command): void {
  const items = program.command("items").description("create, read, change, import and export items");

  addSettings(items.command("create <sku>").description("create an item"))
    .requiredOption("--stock <units>", "how many there are", integer)
    .option("--pool <sku>", "an item that each unit also draws on; repeat for more", collect)
    .action((sku: string, { json, pool, ...input }: Settings & { stock: number; pool?: string[] }) =>
      withGateway(async (gateway) => showResult(await gateway.items.create({ ...input, sku, pools: pool }), { json })),
    );

  items
    .command("get <sku>")
    .description("show an item and its figures")
    .action((sku: string, options: JsonOption) =>
      withGateway(async (gateway) => showOne(await gateway.items.get(sku), unknownItem(sku), options)),
    );

  addPaging(items.command("list").description("list items in order of sku")).action(list);

  addSettings(items.command("update <sku>").description("change an item's settings, in the middle of a sale too"))
    .option("--no-paused", "sell again")
    .addOption(new Option("--clear <setting...>", "go back to the default").choices(CLEARABLE))
    .action(update);

  addKey(items.command("adjust <sku>").description("add stock, or withdraw available units"))
    .requiredOption("--delta <units>", "such as 100 or -20", integer)
    .option("--reason <text>", "for the event feed")
    .action((sku: string, { delta, reason, key, json }: Adjustment) =>
      withGateway(async ({ items }) => {
        const result = await withKey(key, (idempotencyKey) => items.adjust(sku, { delta, reason, idempotencyKey }));
        showResult(result, { json });
      }),
    );

  items
    .command("import <file>")
    .description("create the items in a CSV file, all or none")
    .option("--dry-run", "only check the file")
    .option("--skip-existing", "pass over items that exist, even where the file differs")
    .option("--ignore <column>", "leave a column out; repeat for more", collect)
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

function update(sku: string, { json, clear = [], ...given }: Settings & { clear?: string[] }): Promise<void> {
  const cleared = clear.map((flag) => new Option(`--${flag}`).attributeName());
  if (cleared.some((name) => name in given)) throw new UsageError("A setting cannot be both given and cleared.");
  const changes = { ...given, ...Object.fromEntries(cleared.map((name) => [name, null])) };
  if (Object.keys(changes).length === 0)
    throw new UsageError("Name a setting to change. `items update --help` lists them.");
  return withGateway(async (gateway) => showResult(await gateway.items.update(sku, changes), { json }));
}

export async function* everyItem(gateway: Gateway): AsyncGenerator<Item[]> {
  for await (const page of everyPage(gateway.items.list)) yield page.items;
}

function exportAll(file: string | undefined, { json = false }: JsonOption): Promise<void> {
  const columns = [...Object.keys(CELL_READERS), ...FIGURES];
  const rowsOf = (item: Item): object[] => [{ ...item, pools: poolsCell(item.pools) }];
  return withGateway((gateway) => exportRows({ noun: "item", pages: everyItem(gateway), columns, rowsOf }, file, json));
}
