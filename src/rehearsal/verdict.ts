import type { Audit, Item } from "../domain/types.js";
import type { Crowd } from "./crowd.js";
import { whole } from "./summary.js";

export type Verdict = {
  code: "sold_out_exactly" | "stock_left" | "cut_short" | "not_sold_out" | "wrong";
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

export function judge(
  { stock, sold, available }: Item,
  audit: Audit,
  { paid, inDoubt, soldTwice }: Pick<Crowd, "paid" | "inDoubt" | "soldTwice">,
  { cutShort, refusedFalsely, refusedAtLast, unservedAtLast }: Ending,
): Verdict {
  const problems = audit.problems.map((problem) => problem.message);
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
