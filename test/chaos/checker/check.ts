import { answeredMeansCommitted, onceOnly } from "./answers.js";
import { openCaseFile } from "./case-file.js";
import { bounded, holdsComeBack } from "./deadlines.js";
import { firstComeFirstServed } from "./fairness.js";
import { allocationsGoBack, neverFreeBetween } from "./hand-overs.js";
import { noLimitPassed } from "./limits.js";
import { onlyWhileOnSale } from "./on-sale.js";
import { takesItsPools } from "./pools.js";
import { noFalseSoldOut, noOversell, stockFollowsFeed } from "./stock.js";
import { talliesMatch } from "./tallies.js";
import { oneOwnerEach } from "./units.js";

const PROMISES = {
  "no oversell": (file) => [...noOversell(file), ...stockFollowsFeed(file), ...oneOwnerEach(file)],
  "no false sold-out": noFalseSoldOut,
  "once only": onceOnly,
  "answered means committed": answeredMeansCommitted,
  bounded,
  "holds come back": holdsComeBack,
  "first come, first served": firstComeFirstServed,
  "sold only while on sale": onlyWhileOnSale,
  "queues count their entries": talliesMatch,
  "no limit is ever passed": noLimitPassed,
  "never free in between": neverFreeBetween,
  "a line takes its pools": takesItsPools,
  "allocations go back": allocationsGoBack,
};

/**
 * Judges the promises from the recorded calls and the final database, with none of Stockgate's code.
 * Returns what broke each broken promise. Unless `timed`, nothing is judged that depends on the machine's speed.
 */
export function check(history, ledger, { timed }) {
  const file = openCaseFile(history, ledger);
  const verdicts = Object.entries(PROMISES).map(([promise, judge]) => [promise, [...judge(file, { timed })]]);
  return Object.fromEntries(verdicts.filter(([, findings]) => findings.length > 0));
}
