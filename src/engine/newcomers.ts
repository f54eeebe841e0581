import type { Call } from "./call.js";

const LEAST_EVIDENCE = 128;
/** A wrong guess costs what about three right ones save. */
const ROUNDS_OF_EVIDENCE = 8;

/**
 * While a crowd is all first-time buyers, reading their keys and totals finds nothing. A round may then guess so, and
 * leave the check to the unique keys of the rows that it inserts.
 */
export class Newcomers {
  private inARow = 0;

  areExpected(calls: readonly Call[]): boolean {
    return this.inARow >= Math.max(LEAST_EVIDENCE, calls.length * ROUNDS_OF_EVIDENCE);
  }

  /** 0 for a round that had anybody else in it, or did not commit. */
  countRound(newcomers: number): void {
    this.inARow = newcomers === 0 ? 0 : this.inARow + newcomers;
  }
}
