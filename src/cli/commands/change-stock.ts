import { type Command, Option } from "commander";
import type { UnitInput } from "../../features/seats/new-units.js";
import { addAttribution, addKey, collect, integer, withKey } from "../flags.js";
import { UsageError } from "../settings.js";
import { type JsonOption, showResult } from "../show.js";
import { withGateway } from "../with-gateway.js";

type Common = JsonOption & { actor?: string; reason?: string; key?: string };
type SeatFlags = {
  section?: string;
  row?: string;
  place?: number;
  rank?: number;
  accessible?: boolean;
  label?: string[];
};
type Adjustment = Common & SeatFlags & { delta?: number; add?: string[]; remove?: string[] };
type Count = Common & { stock?: number; unsold?: number; asOf?: string };

export function addStockCommands(items: Command): void {
  addAttribution(
    addKey(items.command("adjust <sku>").description("add stock, seats or codes, or withdraw available ones")),
  )
    .addOption(new Option("--delta <units>", "such as 100 or -20").argParser(integer).conflicts(["add", "remove"]))
    .option("--add <id>", "a new seat or code; repeat for more", collect)
    .option("--remove <id>", "a free seat or code; repeat for more", collect)
    .option("--section <name>", "of the added seats")
    .option("--row <name>", "of the added seats")
    .option("--place <number>", "of the first added seat; the others follow it", integer)
    .option("--rank <number>", "of the added seats; the lower, the better", integer)
    .option("--label <text>", "what is printed on an added seat; give one for each --add", collect)
    .option("--accessible", "the added seats go only to those who ask for them")
    .action(adjust);

  addAttribution(addKey(items.command("set-stock <sku>").description("apply a count, in the middle of a sale too")))
    .addOption(new Option("--stock <units>", "all units, sold ones included").argParser(integer).conflicts("unsold"))
    .option("--unsold <units>", "available and held units, as on a shelf", integer)
    .option("--as-of <time>", "when it was counted; what has been sold or withdrawn since is taken off --unsold")
    .action(setStock);
}

function adjust(sku: string, flags: Adjustment): Promise<void> {
  const { json, key, add: ids, section, row, place, rank, accessible, label: labels, ...input } = flags;
  if ((input.delta ?? ids ?? input.remove) === undefined) throw new UsageError("Give --delta, or --add or --remove.");
  if (!ids && (section ?? row ?? place ?? rank ?? accessible) !== undefined)
    throw new UsageError("--section, --row, --place, --rank and --accessible go with --add.");
  if (labels && labels.length !== ids?.length) throw new UsageError("Give one --label for each --add, or none.");
  const add = ids?.map(
    (id, at): UnitInput => ({
      id,
      section,
      row,
      place: place === undefined ? null : place + at,
      rank,
      accessible,
      label: labels?.[at],
    }),
  );
  return withGateway(async ({ items }) => {
    const result = await withKey(key, (idempotencyKey) => items.adjust(sku, { ...input, add, idempotencyKey }));
    const namesCodes = "units" in result && (await items.get(sku))?.secret !== false;
    showResult(namesCodes ? { ...result, units: [] } : result, { json });
  });
}

function setStock(sku: string, { json, key, ...input }: Count): Promise<void> {
  if ((input.stock ?? input.unsold) === undefined) throw new UsageError("Give either --stock or --unsold.");
  return withGateway(async ({ items }) => {
    const result = await withKey(key, (idempotencyKey) => items.setStock(sku, { ...input, idempotencyKey }));
    showResult(result, { json });
    if (result.ok && result.short > 0 && !json)
      console.log(
        `\nThe count is ${result.short} short of what has been held or sold, and units that come back will pay that off.`,
      );
  });
}
