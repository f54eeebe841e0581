const WIDTH = 100;
const TAIL = 24;

/** What goes, least telling first: a digest's spacing and quotes, the selected columns, the SET list, then the middle. */
const CUTS: ((line: string) => string)[] = [
  (line) => line.replace(/ (\.) | (,)|`(\w+)`/g, "$1$2$3"),
  (line) => line.replace(/^(select) .*? (from) /i, "$1 … $2 "),
  (line) => line.replace(/^(update .*? set) .* (where) /i, "$1 … $2 "),
  (line) => `${line.slice(0, WIDTH - TAIL - 1)}…${line.slice(-TAIL)}`,
];

/** One line that keeps the table, the start of the condition and the locking clause. */
export function shorten(statement: string): string {
  return CUTS.reduce((line, cut) => (line.length > WIDTH ? cut(line) : line), statement.replace(/\s+/g, " "));
}
