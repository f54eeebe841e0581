export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
/** A figure that a design does not have is left blank. */
export const shown = (value) => (Number.isNaN(value) ? "" : Number(value.toPrecision(3)).toLocaleString("en-US"));
export const printRows = (rows) => console.log(`\n${rows.map((cells) => `| ${cells.join(" | ")} |`).join("\n")}`);
