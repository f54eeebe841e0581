import { unguardFormulas } from "./formulas.js";

/** A cell that cannot be read with certainty. The message continues a sentence that starts with its text. */
export class UnclearCell extends Error {}

/** Turns a cell's text into a value, which the library's own rules then check. */
export type CellReader = (text: string) => unknown;

/** Three zeros after one to three digits could be thousands, so those are left to `GROUPED`. */
const PLAIN = /^(?![1-9]\d{0,2}[.,]000$)(\d+)(?:[.,]0+)?$/;
/** One kind of separator, between groups of three digits. A second mark with zeros after it is the decimal one. */
const GROUPED = /^([1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]0+)?$/;
const SCIENTIFIC = /^\d(?:[.,]\d+)?E\+?\d+$/i;
/** From twelve digits on, a spreadsheet writes a number this way by itself, and drops the rest of them. */
const ROUNDED = /^\d([.,]\d+)?E\+(1[1-9]|[2-9]\d)$/;
const ROUNDED_ADVICE = "is a long number that a spreadsheet has rounded. Format the column as text, and enter it again";

export const narrow = (text: string): string => text.replace(/[！-～]/g, (wide) => wide.normalize("NFKC"));

/** Spaces and accents that look alike must not part one section or row into two. */
export const oneSpelling = (text: string): string => text.normalize().replace(/\p{Zs}+/gu, " ");

export function wholeNumber(cell: string): number {
  const text = narrow(cell);
  const [, digits] = PLAIN.exec(text) ?? [];
  if (digits) return Number(digits);
  if (/^'?[-−] ?\d|^\(\d[\d.,]*\)$|^\d[\d.,]*-$/.test(text)) throw new UnclearCell("is negative");
  if (ROUNDED.test(text)) throw new UnclearCell(ROUNDED_ADVICE);
  const scaled = SCIENTIFIC.test(text) ? Number(text.replace(",", ".")) : Number.NaN;
  if (Number.isInteger(scaled)) return scaled;
  const [, grouped, , decimals] = GROUPED.exec(text) ?? [];
  if (!grouped) throw new UnclearCell("is not a whole number in digits, such as 1500");
  const value = Number(grouped.replace(/\D/g, ""));
  if (decimals || !/^\d+[.,]\d{3}$/.test(grouped)) return value;
  throw new UnclearCell(`could be ${value} or ${value / 1000}. Write it without a separator`);
}

export function decimal(cell: string): number {
  const text = narrow(cell).replace(/^'/, "").replace("−", "-");
  if (/^-?[1-9]\d{0,2},\d{3}$/.test(text)) throw new UnclearCell("could have thousands or decimals. Write 1500 or 1.5");
  if (/^[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text.replace(",", "."));
  throw new UnclearCell("is not a number, such as 12.5");
}

const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d?\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:(Z|UTC|GMT)|([+-]\d\d):?(\d\d)?)?$/i;
const TIME_ADVICE = "Write it as 2030-01-31T09:00:00+01:00, or with Z for UTC";

export function time(text: string): string {
  const [, day, clock = "", seconds = ":00", utc, hours, minutes = "00"] = TIME.exec(text) ?? [];
  if (!day) throw new UnclearCell(`is not a date and time with a zone. ${TIME_ADVICE}`);
  if (!utc && !hours) throw new UnclearCell(`has no time zone. ${TIME_ADVICE}`);
  return `${day}T${clock.padStart(5, "0")}${seconds}${utc ? "Z" : `${hours}:${minutes}`}`;
}

export function flag(text: string): boolean {
  if (/^(true|yes|y|1)$/i.test(text)) return true;
  if (/^(false|no|n|0)$/i.test(text)) return false;
  throw new UnclearCell("is not true or false");
}

export function name(text: string): string {
  if (ROUNDED.test(text)) throw new UnclearCell(ROUNDED_ADVICE);
  return unguardFormulas(text);
}

export function names(cell: string): unknown {
  const text = unguardFormulas(cell);
  if (!text.startsWith('["')) return text.split("|").map((sku) => sku.trim());
  try {
    return JSON.parse(text);
  } catch {
    throw new UnclearCell("is not a list of skus, such as venue|friday");
  }
}

/** The reverse of `names`. */
export function namesCell(list: readonly string[]): string {
  return list.some((each) => /\||^\["/.test(each)) ? JSON.stringify(list) : list.join("|");
}
