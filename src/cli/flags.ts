import { randomUUID } from "node:crypto";
import { type Command, InvalidArgumentError } from "commander";
import { StockgateError } from "../domain/errors.js";

export function integer(text: string): number {
  if (/^[+-]?\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError("It must be a whole number, in digits only.");
}

export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function addPaging(command: Command): Command {
  return command
    .option("--limit <count>", "how many to show (default: 100)", integer)
    .option("--after <cursor>", "go on from an earlier page");
}

export function addKey(command: Command): Command {
  return command.option("--key <key>", "an idempotency key, which makes the command safe to repeat");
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
