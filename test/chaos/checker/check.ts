import { answeredMeansCommitted, onceOnly } from "./answers.js";
import { openCaseFile } from "./case-file.js";
import { bounded, holdsComeBack } from "./deadlines.js";
import { firstComeFirstServed } from "./fairness.js";
import { noFalseSoldOut, noOversell } from "./stock.js";
import { oneOwnerEach } from "./units.js";

const PROMISES = {
  "no oversell": (file) => [...noOversell(file), ...oneOwnerEach(file)],
  "no false sold-out": noFalseSoldOut,
  "once only": onceOnly,
  "answered means committed": answeredMeansCommitted,
  bounded,
  "holds come back": holdsComeBack,
  "first come, first served": firstComeFirstServed,
};

/**
 * Judges the seven promises from the recorded calls and the final database, with none of Stockgate's code.
 * Returns what broke each broken promise. Unless `timed`, nothing is judged that depends on the machine's speed.
 */
export function check(history, ledger, { timed }) {
  const file = openCaseFile(history, ledger);
  const verdicts = Object.entries(PROMISES).map(([promise, judge]) => [promise, [...judge(file, { timed })]]);
  return Object.fromEntries(verdicts.filter(([, findings]) => findings.length > 0));
}
