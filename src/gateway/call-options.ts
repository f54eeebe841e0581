import { z } from "zod";
import type { Way } from "../features/sales/reservations.js";
import { invalidRequest } from "../ledger/errors.js";
import { attribution, type By, byOf } from "../ledger/events.js";
import { parse } from "../ledger/parse.js";
import { fields } from "../ledger/values.js";
import { toWriteRequest } from "../ledger/writers.js";
import { isTransaction, type Transaction } from "../platform/mysql/user/caller-transaction.js";

export type NoWriters = Record<never, never>;

type InTransaction = {
  /**
   * Your own transaction on the gateway's database: Drizzle's `tx`, or a mysql2 connection that is in one. The answer
   * stands only if you commit: a rollback undoes the call and its events, and leaves its key unused. The items stay
   * locked until then, so keep it short.
   */
  tx?: Transaction | null | undefined;
  write?: undefined;
};

type WithWriter<Data> = {
  [Name in keyof Data]: {
    /** The writer that writes your rows in the same commit, if the call changes something. */
    write: Name;
    tx?: undefined;
  } & (undefined extends Data[Name] ? { data?: Data[Name] } : { data: Data[Name] });
}[keyof Data];

/** A number is the index that `ids.map(gateway.release)` passes. In any other call it is `invalid_request`. */
export type CallOptions<Data = NoWriters> = InTransaction | WithWriter<Data> | number | null;

const TX_RULE = "must be the tx that Drizzle's db.transaction() passes in, or a mysql2 connection in a transaction";

const callOptions = fields({
  tx: z.custom<Transaction>(isTransaction, TX_RULE).nullish(),
  write: z.string("must be the name of a writer").nullish(),
  data: z.unknown().optional(),
});

const attributedOptions = callOptions.extend(attribution);

export function splitAttribution(given: unknown): { by: By; options: object } {
  const { actor, reason, ...options } = parse(attributedOptions, given, "options");
  return { by: byOf({ actor, reason }), options };
}

export function wayOf(options: unknown, writerNames: readonly string[]): Way | null {
  if (options === undefined || options === null) return null;
  const { tx, write, data } = parse(callOptions, options, "options");
  if (typeof write !== "string") {
    if (data !== undefined) throw invalidRequest("data", "needs write, the name of the writer that gets it");
    return tx ? { tx } : null;
  }
  if (tx) throw invalidRequest("write", "cannot be given with tx. Write your rows through tx yourself");
  if (!writerNames.includes(write))
    throw invalidRequest("write", "must name one of the writers given to createGateway");
  return { write: toWriteRequest(write, data) };
}
