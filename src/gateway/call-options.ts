import { z } from "zod";
import { fields } from "../domain/inputs.js";
import { parse } from "../domain/parse.js";
import { isTransaction, type Transaction } from "../mysql/caller-transaction.js";

type Options = {
  /**
   * Your own Drizzle transaction, on the gateway's database. The answer stands only if you commit: a rollback undoes
   * the call and its events, and leaves its key unused. The items stay locked until then, so keep it short.
   */
  tx?: Transaction | null;
};

/** A number is the index that `ids.map(gateway.release)` passes, and means nothing. */
export type CallOptions = Options | number | null;

const callOptions = fields({
  tx: z.custom<Transaction>(isTransaction, "must be the tx that Drizzle's db.transaction() passes in").nullish(),
});

export function transactionIn(options: unknown): Transaction | null {
  if (typeof options !== "object" || options === null) return null;
  return parse(callOptions, options, "options").tx ?? null;
}
