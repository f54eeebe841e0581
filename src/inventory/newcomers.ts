import type { View } from "../domain/books.js";
import type { Decision } from "../domain/decide.js";
import type { Call } from "./call.js";

/** For a few buyers the reads are cheap, and their wait for a key that somebody else holds is the more exact. */
const LEAST_CALLS_TO_GUESS = 16;
/** A wrong guess costs what about three right ones save. */
const ROUNDS_OF_EVIDENCE = 8;

/** Whether every call won, and none had been there before. */
export function areNewcomers(view: View, { answers }: Decision<Call>): boolean {
  if (view.reservations.length > 0 || view.totals.length > 0) return false;
  return [...answers.values()].every((answer) => "ok" in answer && answer.ok);
}

/**
 * While a crowd is all first-time buyers, reading their keys and totals finds nothing. A round may then guess so, and
 * leave the check to the unique keys of the rows that it inserts.
 */
export class Newcomers {
  private inARow = 0;

  areExpected(calls: readonly Call[]): boolean {
    return calls.length >= LEAST_CALLS_TO_GUESS && this.inARow >= calls.length * ROUNDS_OF_EVIDENCE;
  }

  /** 0 for a round that had anybody else in it, or did not commit. */
  countRound(newcomers: number): void {
    this.inARow = newcomers === 0 ? 0 : this.inARow + newcomers;
  }
}
