import { type Command, InvalidArgumentError } from "commander";
import { collect, integer } from "./flags.js";

export function addSettings(command: Command): Command {
  return command
    .option("--shards <count>", "rows to spread the stock over", integer)
    .option("--per-user-limit <units>", "the most that one user may have held or sold", integer)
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
