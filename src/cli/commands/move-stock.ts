import type { Command } from "commander";
import type { AllocateResult } from "../../features/items/allocations.js";
import type { MoveResult } from "../../features/items/commands/move.js";
import type { Gateway } from "../../gateway/gateway.js";
import type { By, Override } from "../../ledger/events.js";
import type { Item } from "../../ledger/item.js";
import { addKey, addOverrides, collect, integer, withKey } from "../flags.js";
import { addSettings, type SettingFlags, toSettings } from "../item-flags.js";
import { UsageError } from "../settings.js";
import { itemTable, type JsonOption, NOTHING_CHANGED, showResult } from "../show.js";
import { printJson } from "../terminal.js";
import { withGateway } from "../with-gateway.js";

type Flags = JsonOption & Omit<By, "override"> & { override?: Override[]; quantity?: number; unit?: string[] };

function addUnitFlags(command: Command): Command {
  return addOverrides(command)
    .option("--quantity <units>", "how many free units; of seats, the best", integer)
    .option("--unit <id>", "a free seat or code; repeat for more", collect);
}

export function addMoveCommands(items: Command): void {
  addSettings(
    addUnitFlags(items.command("allocate <source> <sku>").description("make an item out of another's free units")),
  ).action((source: string, sku: string, { json, unit: units, ...flags }: Flags & SettingFlags) => {
    requireUnits(flags.quantity, units);
    return withGateway(async (gateway) =>
      show(gateway, source, await gateway.items.allocate(source, { ...toSettings(flags), sku, units }), json),
    );
  });

  addKey(addUnitFlags(items.command("move <from> <to>").description("move free units to another item"))).action(
    (from: string, to: string, { json, key, unit: units, ...flags }: Flags & { key?: string }) => {
      requireUnits(flags.quantity, units);
      return withGateway(async (gateway) => {
        const move = (idempotencyKey: string): Promise<MoveResult> =>
          gateway.items.move({ ...flags, from, to, units, idempotencyKey });
        await show(gateway, from, await withKey(key, move), json);
      });
    },
  );
}

function requireUnits(quantity: number | undefined, units: string[] | undefined): void {
  if ((quantity ?? units) === undefined) throw new UsageError("Give --quantity or --unit.");
}

async function show(gateway: Gateway, from: string, result: AllocateResult | MoveResult, json = false): Promise<void> {
  if (!result.ok) {
    const namesCodes = "units" in result && (await gateway.items.get(from))?.secret !== false;
    return showResult(namesCodes ? { ...result, units: [] } : result, { json });
  }
  if (json) return printJson(result);
  const both: Item[] = "source" in result ? [result.source, result.item] : [result.from, result.to];
  console.log(itemTable(both));
  if (result.replayed) console.log(NOTHING_CHANGED);
}
