export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
/** A figure that a design does not have is left blank. */
export const shown = (value) => (Number.isFinite(value) ? Number(value.toPrecision(3)).toLocaleString("en-US") : "");

/** As a Markdown table. */
export function printRows([heads, ...rows]) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  console.log(["", line(heads), `|${"---|".repeat(heads.length)}`, ...rows.map(line)].join("\n"));
}
