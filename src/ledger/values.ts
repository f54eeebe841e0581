import { z } from "zod";
import { toJson } from "./json.js";
import { compiledFrom } from "./parse.js";

export { DEFAULT_WAIT_MS } from "./default-wait.js";

export const DEFAULT_HOLD_MS = 600_000;
export const DEFAULT_PAGE_SIZE = 100;
export const MAX_SHARDS = 256;
export const MAX_STOCK = 10 ** 12;
export const MAX_UNITS = 500_000;
export const MAX_UNITS_IN_A_LINE = 1000;
const MAX_METADATA_BYTES = 4096;

// Unpaired surrogates (Cs) are refused: they would all reach MySQL as U+FFFD, and so compare equal.
const NAME = /^(?!\.\.?$)(?!\s)[^\p{Cc}\p{Cs}]{1,128}(?<!\s)$/u;
const KEY = /^\P{Cs}{1,255}$/u;
const NAME_RULE =
  'text of 1 to 128 characters with no control character and no space at either end, and not "." or ".."';

// Each rule's text is both its error message and its description in the OpenAPI document.
export function text(pattern: RegExp, rule: string): z.ZodString {
  return z.string(`must be ${rule}`).regex(pattern).describe(rule);
}

export function wholeNumber(least: number, most: number): z.ZodInt {
  const rule = `a whole number from ${least.toLocaleString("en-US")} to ${most.toLocaleString("en-US")}`;
  return z.int(`must be ${rule}`).min(least).max(most).describe(rule);
}

// The OpenAPI document is read by other languages, whose patterns may lack \p, \u and lookarounds, and differ on \s.
// So it states the same rules in plainer terms, except for the one on surrogates, which has none.
const CONTROLS = "\\x00-\\x1f\\x7f-\\x9f";
const NAME_END = `[^${CONTROLS} \\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff]`;

export const name = text(NAME, NAME_RULE).meta({
  pattern: `^${NAME_END}([^${CONTROLS}]*${NAME_END})?$`,
  minLength: 1,
  maxLength: 128,
  not: { enum: [".", ".."] },
});
export const key = text(KEY, "text of 1 to 255 characters").meta({ pattern: undefined, minLength: 1, maxLength: 255 });
export const flag = z.boolean("must be true or false");
export const units = (least: number): z.ZodInt => wholeNumber(least, MAX_STOCK);

const USER_ID_RULE = `must be a non-negative safe integer, or ${NAME_RULE}`;
export const userId = z.union([name, z.int(USER_ID_RULE).min(0)], USER_ID_RULE);

export const time = z.iso
  .datetime({ offset: true, error: "must be an ISO 8601 time with an offset, such as 2030-01-31T09:00:00+01:00" })
  .refine((value) => {
    const year = new Date(value).getUTCFullYear();
    return year >= 1000 && year <= 9999;
  }, "must be between the years 1000 and 9999");

function isSmallJsonObject(value: unknown): boolean {
  return (
    typeof value === "object" && value !== null && !Array.isArray(value) && toJson(value, MAX_METADATA_BYTES) !== null
  );
}

export const metadata = z
  .unknown()
  .refine(isSmallJsonObject, "must be an object of plain JSON values, at most 4 KiB as JSON")
  .meta({ type: "object", additionalProperties: true, description: "a JSON object of at most 4 KiB" }) as z.ZodType<
  object,
  object
>;

export function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, "must be an object");
}

/**
 * Zod would collect the faults of every entry, which for a long list takes seconds and more memory than there is. So the
 * length is checked first, and then only the first bad entry is reported.
 */
export function list<Entry extends z.ZodType>(entry: Entry, least: number, most: number): z.ZodArray<Entry> {
  const rule = `must be a list of ${least} to ${most} entries`;
  const entries = z.array(entry, rule).min(least).max(most);
  const bounded = z.preprocess((value, { issues }) => {
    if (!Array.isArray(value) || value.length <= 1) return value;
    if (value.length > most) return null;
    const check = compiledFrom(entry);
    const index = value.findIndex((each) => !z.validate(check, each));
    if (index === -1) return value;
    for (const issue of check.safeParse(value[index]).error?.issues ?? [])
      issues.push({ ...issue, path: [index, ...issue.path], input: undefined } as z.core.$ZodRawIssue);
    return null;
  }, entries);
  return bounded as unknown as z.ZodArray<Entry>;
}

export const holdMs = wholeNumber(100, 30 * 24 * 60 * 60 * 1000);

export const pageSize = wholeNumber(1, 1000);

export const CURSOR_RULE = "the `next` of an earlier page";

/** `from` is in the period, and `to` is not. */
export const period = { from: time.nullish(), to: time.nullish() };

export function aFunction<Fn>(): z.ZodType<Fn> {
  return z.custom<Fn>((value) => typeof value === "function", "must be a function");
}

export function oneOf<const Words extends readonly string[]>(...words: Words): z.ZodType<Words[number]> {
  return z.enum(words, `must be one of ${words.map((word) => `"${word}"`).join(", ")}`);
}
