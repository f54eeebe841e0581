import { type Command, Option } from "commander";
import { NUMBERINGS } from "../files/units/places-by-number.js";
import { addPaging } from "../flags.js";
import { addSettings, addSheetFlags } from "../item-flags.js";

export function addUnitCommands(program: Command): void {
  const units = program.command("units").description("import, list and export seats and codes");

  const importing = units
    .command("import <file>")
    .description("create items from a CSV file or workbook of seats or codes, or from a pretix seating plan")
    .option("--dry-run", "only check the file")
    .option("--secret", "the ids are codes, which only their buyers may see")
    .option("--no-secret", "the ids have no places, but anybody may see them")
    .option("--add", "give items that exist the units that they lack")
    .option("--restore", "also take in units that were removed, from this item or as codes from another")
    .option("--sku <sku>", "put every unit into this item")
    .option("--prefix <text>", "put this before each sku, such as friday-")
    .option("--no-header", "the file is a plain list, with one id on each line or in --column id=1")
    .addOption(new Option("--numbering <kind>", "which seat numbers are neighbours").choices(NUMBERINGS));
  addSettings(addSheetFlags(importing)).action(async (file, options) =>
    (await import("./import-units.js")).runUnitImport(file, options),
  );

  addPaging(units.command("list <sku>").description("list an item's units, and say which are free"))
    .option("--free", "only those that are free")
    .option("--section <name>", "only this section's")
    .option("--row <name>", "only those in rows of this name")
    .action(async (sku, options) => (await import("./list-units.js")).listUnits(sku, options));

  units
    .command("export <sku> [file]")
    .description("write an item's units as CSV, by default to standard output")
    .action(async (sku, file, options) => (await import("./list-units.js")).exportUnits(sku, file, options));

  for (const command of units.commands) command.option("--json", "print the result as JSON");
}
