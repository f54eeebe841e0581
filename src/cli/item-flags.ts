import { type Command, InvalidArgumentError } from "commander";
import type { Item, Limit } from "../ledger/item.js";
import { collect, integer } from "./flags.js";
import { LIMIT_EXAMPLE, readLimit, readPool } from "./item-terms.js";

export type SettingFlags = { pool?: Item["pools"]; limit?: Limit[] };

/** A repeated flag names one of what the library takes as a list. */
export function toSettings<Flags extends SettingFlags>({
  pool,
  limit,
  ...rest
}: Flags): Omit<Flags, keyof SettingFlags> & Partial<Pick<Item, "pools" | "limits">> {
  return { ...rest, ...(pool && { pools: pool }), ...(limit && { limits: limit }) };
}

function collectPool(text: string, earlier: Item["pools"] = []): Item["pools"] {
  return [...earlier, readPool(text)];
}

function collectLimit(text: string, earlier: Limit[] = []): Limit[] {
  const limit = readLimit(text);
  if (!limit) throw new InvalidArgumentError(`It must be a name and a number, ${LIMIT_EXAMPLE}.`);
  return [...earlier, limit];
}

export function addSettings(command: Command): Command {
  return command
    .option("--shards <count>", "rows to spread the stock over", integer)
    .option("--per-user-limit <units>", "the most that one user may have held or sold", integer)
    .option("--limit <by=units>", `${LIMIT_EXAMPLE}; repeat for more`, collectLimit)
    .option("--pool <sku[=quantity]>", "an item that each unit also draws on; repeat for more", collectPool)
    .option("--pool-only", "sell it only through the items that draw on it")
    .option("--opens-at <time>", "such as 2030-01-31T09:00:00+01:00")
    .option("--closes-at <time>", "likewise")
    .option("--category <label>", "a label of your own")
    .option("--max-hold-ms <ms>", "the longest that a hold may last, from its creation", integer)
    .option("--paused", "refuse every buyer");
}

export function addSheetFlags(command: Command): Command {
  return command
    .option(
      "--column <field=title>",
      'read a field from this column, as in sku="Item code"; repeat for more',
      collectColumn,
    )
    .option("--ignore <column>", "leave a column out; repeat for more", collect)
    .option("--ignore-others", "leave out every column that is no field")
    .option("--allow-similar", "accept names that differ only in case, spaces or punctuation")
    .option("--sheet <name>", "of a workbook that has several")
    .option("--encoding <name>", "such as windows-1252, gbk or shift_jis (default: UTF-8)", encoding);
}

function collectColumn(text: string, earlier: [string, string][] = []): [string, string][] {
  const [, field, title] = /^([^=]+)=(.*\S.*)$/s.exec(text) ?? [];
  if (!field || !title) throw new InvalidArgumentError('It must be a field and a title, such as sku="Item code".');
  return [...earlier, [field, title]];
}

function encoding(name: string): string {
  try {
    return new TextDecoder(name).encoding;
  } catch {
    throw new InvalidArgumentError("It must name an encoding, such as windows-1252, gbk or shift_jis.");
  }
}
