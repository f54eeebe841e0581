import { randomUUID } from "node:crypto";
import { type Command, InvalidArgumentError, Option } from "commander";
import { StockgateError } from "../ledger/errors.js";
import { OVERRIDES } from "../ledger/events.js";
import type { Units } from "../ledger/item.js";
import { UsageError } from "./settings.js";

export function integer(text: string): number {
  if (/^[+-]?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, in digits only.");
}

export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function collectLine(text: string, earlier: Units[] = []): Units[] {
  const [, sku, quantity] = /^(.+)=(\d+)$/s.exec(text) ?? [];
  if (!sku) throw new InvalidArgumentError("It must be a sku and a quantity, such as ticket=2.");
  return [...earlier, { sku, quantity: Number(quantity) }];
}

/** The settings that were given, and `null` for the flags that `--clear` names. */
export function changesOf<Given extends object>(given: Given, clear: readonly string[], command: string): Given {
  const cleared = clear.map((flag) => new Option(`--${flag}`).attributeName());
  if (cleared.some((name) => name in given)) throw new UsageError("A setting cannot be both given and cleared.");
  const changes = { ...given, ...Object.fromEntries(cleared.map((name) => [name, null])) };
  if (Object.keys(changes).length > 0) return changes;
  throw new UsageError(`Name a setting to change. \`${command} --help\` lists them.`);
}

export function addPaging(command: Command): Command {
  return command
    .option("--limit <count>", "how many to show (default: 100)", integer)
    .option("--after <cursor>", "go on from an earlier page");
}

export function addKey(command: Command): Command {
  return command.option("--key <key>", "an idempotency key, which makes the command safe to repeat");
}

export function addAttribution(command: Command): Command {
  return command
    .addOption(
      new Option("--actor <name>", "who does this, for the event feed").default(process.env.USER || undefined, "$USER"),
    )
    .option("--reason <text>", "why, for the event feed");
}

export function addOverrides(command: Command): Command {
  return addAttribution(command).addOption(
    new Option("--override <check...>", "pass over these checks, as staff may").choices(OVERRIDES),
  );
}

/** Makes up a key where none was given, and names it if the command has to be run again. */
export async function withKey<Result>(
  given: string | undefined,
  work: (idempotencyKey: string) => Promise<Result>,
): Promise<Result> {
  const key = given ?? randomUUID();
  try {
    return await work(key);
  } catch (error) {
    if (given !== undefined || !(error instanceof StockgateError) || error.code !== "outcome_unknown") throw error;
    throw new StockgateError(error.code, `${error.message} Add --key ${key}, so that it cannot act twice.`);
  }
}
