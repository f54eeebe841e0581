import type { CreateItemInput } from "../domain/inputs.js";
import { unguardFormulas } from "./formulas.js";

/** A cell that cannot be read with certainty. The message continues a sentence that starts with its text. */
export class UnclearCell extends Error {}

const PLAIN = /^(\d+)(?:[.,]0{1,2})?$/;
/** One kind of separator, between groups of three digits. A second mark with zeros after it is the decimal one. */
const GROUPED = /^([1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]0+)?$/;

function wholeNumber(text: string): number {
  const [, digits] = PLAIN.exec(text) ?? [];
  if (digits) return Number(digits);
  const [, grouped, , decimals] = GROUPED.exec(text) ?? [];
  if (!grouped) throw new UnclearCell("is not a whole number in digits, such as 1500");
  const value = Number(grouped.replace(/\D/g, ""));
  if (decimals || !/^\d+[.,]\d{3}$/.test(grouped)) return value;
  throw new UnclearCell(`could be ${value} or ${value / 1000}. Write it without a separator`);
}

const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d?\d:\d\d)(:\d\d(?:\.\d+)?)? ?(?:(Z|UTC|GMT)|([+-]\d\d):?(\d\d)?)?$/i;
const TIME_ADVICE = "Write it as 2030-01-31T09:00:00+01:00, or with Z for UTC";

function time(text: string): string {
  const [, day, clock = "", seconds = ":00", utc, hours, minutes = "00"] = TIME.exec(text) ?? [];
  if (!day) throw new UnclearCell(`is not a date and time with a zone. ${TIME_ADVICE}`);
  if (!utc && !hours) throw new UnclearCell(`has no time zone. ${TIME_ADVICE}`);
  return `${day}T${clock.padStart(5, "0")}${seconds}${utc ? "Z" : `${hours}:${minutes}`}`;
}

function flag(text: string): boolean {
  if (/^(true|yes|y|1)$/i.test(text)) return true;
  if (/^(false|no|n|0)$/i.test(text)) return false;
  throw new UnclearCell("is not true or false");
}

function name(text: string): string {
  if (/^\d([.,]\d+)?E\+(1[1-9]|[2-9]\d)$/.test(text)) {
    throw new UnclearCell(
      "is a long number that a spreadsheet has rounded. Format the column as text, and enter it again",
    );
  }
  return unguardFormulas(text);
}

function pools(cell: string): unknown {
  const text = unguardFormulas(cell);
  if (!text.startsWith('["')) return text.split("|").map((sku) => sku.trim());
  try {
    return JSON.parse(text);
  } catch {
    throw new UnclearCell("is not a list of skus, such as venue|friday");
  }
}

/** The reverse of reading the `pools` column. */
export function poolsCell(skus: readonly string[]): string {
  return skus.some((sku) => /\||^\["/.test(sku)) ? JSON.stringify(skus) : skus.join("|");
}

/** Each turns a cell's text into a value, which the library's own rules then check. */
export const CELL_READERS: Record<keyof CreateItemInput, (text: string) => unknown> = {
  sku: name,
  stock: wholeNumber,
  shards: wholeNumber,
  perUserLimit: wholeNumber,
  opensAt: time,
  closesAt: time,
  paused: flag,
  pools,
  category: name,
};

/** An export has these too. They follow from sales, so an import passes over them. */
export const FIGURES = ["available", "held", "sold"];
