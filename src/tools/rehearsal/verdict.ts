import type { Item } from "../../ledger/item.js";
import type { Crowd } from "./crowd.js";
import type { QueueFigures } from "./waiting-room.js";

export type Verdict = {
  code: "sold_out_exactly" | "stock_left" | "cut_short" | "not_sold_out" | "wrong" | "unchecked";
  /** True for the first two. */
  ok: boolean;
  message: string;
  problems: string[];
};

export type Ending = {
  /** The time limit or a signal stopped buyers from coming. */
  cutShort: boolean;
  /** Answers of `sold_out` to a crowd that never took as many units as there were. */
  refusedFalsely: number;
  /** Buyers who came back for the lapsed holds, and were told `sold_out` again. */
  refusedAtLast: number;
  /** Those who came back and still have no answer. */
  unservedAtLast: number;
};

export function unchecked(paid: number, cause: string): Verdict {
  const message = `The books could not be checked, after ${whole(paid)} buyers had paid. These are the figures so far.`;
  return { code: "unchecked", ok: false, message, problems: [cause] };
}

export function* faultsOfSeats(seats: readonly string[], paid: number): Generator<string> {
  const different = new Set(seats).size;
  if (different !== paid) yield `${paid} buyers paid for a seat each, and were given ${different} different seats.`;
}

/** `answers` are those to `reserve`, which buyers call only on their turn. */
export function* faultsOfQueue(
  { overtaken, jumped }: QueueFigures,
  answers: Record<string, number>,
): Generator<string> {
  if (overtaken > 0) yield `${overtaken} buyers who kept polling were overtaken by somebody who joined later.`;
  if (jumped > 0) yield `${jumped} buyers got a unit without a turn.`;
  for (const code of ["sold_out", "not_your_turn"]) {
    if (answers[code]) yield `${answers[code]} requests were told ${code} on their turn.`;
  }
}

/** `faults` are those that have been found already, as by the audits. */
export function judge(
  { stock, sold, available }: Item,
  faults: readonly string[],
  { paid, inDoubt, soldTwice }: Pick<Crowd, "paid" | "inDoubt" | "soldTwice">,
  { cutShort, refusedFalsely, refusedAtLast, unservedAtLast }: Ending,
): Verdict {
  const problems = [...faults];
  if (paid > stock) problems.push(`${paid} buyers paid for a stock of ${stock}.`);
  if (sold < paid || sold > paid + inDoubt)
    problems.push(`${paid} buyers were told that they bought, but ${sold} units are sold.`);
  if (soldTwice > 0) problems.push(`${soldTwice} double clicks got two reservations.`);
  if (refusedFalsely > 0) problems.push(`${refusedFalsely} requests were told sold_out while there was stock.`);

  const figures = `${whole(sold)} of ${whole(stock)} units`;
  const verdict = (code: Verdict["code"], message: string): Verdict => {
    return { code, ok: code === "sold_out_exactly" || code === "stock_left", message, problems };
  };
  if (problems.length > 0) return verdict("wrong", `The sale went wrong, with ${figures} sold.`);
  if (cutShort) return verdict("cut_short", `Cut short, with ${figures} sold. The books are exact.`);
  if (sold === stock) return verdict("sold_out_exactly", `Sold exactly out: ${figures}, each to one buyer who paid.`);
  if (refusedAtLast + unservedAtLast === 0) {
    return verdict("stock_left", `Not sold out, for lack of buyers: ${figures}. The books are exact.`);
  }
  return verdict(
    "not_sold_out",
    `Not sold out: ${available} units are left, and ${refusedAtLast + unservedAtLast} buyers got none.`,
  );
}

export const whole = (value: number): string => Math.round(value).toLocaleString("en-US");
