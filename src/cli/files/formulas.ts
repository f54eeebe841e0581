// A spreadsheet runs a cell that starts with = + - or @, unless an apostrophe comes first. One that takes the file for
// semicolon- or tab-separated also starts a cell after each of those, so they are guarded too.
const CELL_START = String.raw`(?<=^|[;\t\r\n])`;
const FORMULA = String.raw`(?=['" \u00a0\u3000\x00-\x08\x0b\x0c\x0e-\x1f]*[=+\-@＝＋－＠])`;
const NEEDS_GUARD = new RegExp(CELL_START + FORMULA, "g");
const GUARD = new RegExp(`${CELL_START}'${FORMULA}`, "g");

export function guardFormulas(text: string): string {
  return text.replace(NEEDS_GUARD, "'");
}

export function unguardFormulas(text: string): string {
  return text.replace(GUARD, "");
}
