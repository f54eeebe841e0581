// The tables that docs/benchmark.md takes.
import { printRows, shown } from "./show.js";

const TIMES = ["p50Ms", "p90Ms", "p99Ms"];
const USUAL = ["name", "title", "perSecond", "calls", "wins", "count", "maxMs", ...TIMES];

const timesOf = (figures) => TIMES.map((name) => shown(figures[name]));
const asRatio = (value) => (Number.isFinite(value) ? `${shown(value)}×` : "");

/** Returns the bars of the chart. */
export function printHeadline(results) {
  const rows = results.flatMap((row) =>
    row.finishedPerSecond
      ? [row, { title: "Stockgate, deferred work finished", perSecond: row.finishedPerSecond }]
      : row,
  );
  const oneRow = results.find(({ name }) => name === "oneRow").perSecond;
  printRows([
    ["Design", "Purchases/s", "Against one row", "p50 ms", "p90 ms", "p99 ms"],
    ...rows.map((row) => [row.title, shown(row.perSecond), asRatio(row.perSecond / oneRow), ...timesOf(row)]),
  ]);
  return rows.map(({ title, perSecond }) => ({ title, value: Number(perSecond.toPrecision(3)) }));
}

/** A row's `pair` has its own figures, and those of the column titled `other`. Returns whether all reach their targets. */
export function printTargets(targets, other) {
  const rows = targets.map(({ title, pair, figure = "perSecond", reach, aim }) => {
    const [ours, theirs] = pair.map((figures) => figures[figure]);
    const isMissed = reach !== undefined && !(theirs > 0 && ours / theirs >= reach);
    const verdict = isMissed ? "no" : "yes";
    const ratios = [theirs ? ours / theirs : undefined, reach, aim].map(asRatio);
    return { isMissed, cells: [title, shown(ours), shown(theirs), ...ratios, reach ? verdict : ""] };
  });
  printRows([["Work", "Per second", other, "Ratio", "Target", "Aim", "Target met"], ...rows.map(({ cells }) => cells)]);
  return !rows.some(({ isMissed }) => isMissed);
}

export function printDesigns(pairs, other) {
  const moreOf = (figures) =>
    Object.keys(figures)
      .filter((name) => !USUAL.includes(name))
      .map((name) => `${name} ${shown(figures[name])}`);
  printRows([
    ["Work", "Per second", "p50 ms", "p90 ms", "p99 ms", ...(other ? [`Against \`${other}\``] : []), "Other figures"],
    ...pairs.map(([ours, theirs]) => [
      ours.title,
      shown(ours.perSecond),
      ...timesOf(ours),
      ...(other ? [asRatio(theirs && ours.perSecond / theirs.perSecond)] : []),
      moreOf(ours).join(", "),
    ]),
  ]);
}
