import type { FileError } from "../file-errors.js";
import type { Row } from "../read-sheet.js";
import { errorAt, type FileUnit } from "./file-unit.js";

// Any text can be an id, so a title, a sum or a comment among the units would be sold as one. No message quotes a row,
// which may be a code after all.

const TITLE = /^(sku|id|([\p{L}\d]+[ _])*(code|key|voucher)s?):?$/iu;
const TOTAL = /^(grand |sub-?)?totals?(:.*| \d+)?$/i;
/** "#A7" and "# 12" may be ids. */
const COMMENT = /^((#|\/\/|--|\/\*|<!--)\S*\s+[^\s\d]|#\p{L}+\s|sep=$)/u;
const RULE = /^[-=_*#~`/+.\s]+$/;
const WORDS = /\p{Ll}{3}[:,.]?\s|\s\p{L}?\p{Ll}{3}|:\s/u;
/** Each may be the form of a list's codes, but not of only a few of them. */
const ODD_AMONG_CODES = [/^(#|\/\/)/, /\s/];
const UNEVEN =
  "Its commas, semicolons or tabs differ from the first id's, so one may be part of an id. Put such an id in quotation marks.";

const looksLike = (what: string, advice = ""): string =>
  `This looks like ${what}, which would be sold as a unit. Remove it${advice}.`;
const textOf = ({ cells }: Row): string => cells.filter(Boolean).join("\n").toLowerCase();

/** Gives the check for each row in turn. Files that were joined repeat their titles. `header` is null for a plain list. */
export function strayRowCheck(header: Row | null): (row: Row) => FileError | null {
  const titles = header && textOf(header);
  let seen = 0;
  let firstWidth: number | undefined;
  return (row) => {
    const [first, text] = [row.cells.find(Boolean) ?? "", textOf(row)];
    const stray = (what: string, advice?: string): FileError => ({ row: row.number, message: looksLike(what, advice) });
    seen += 1;
    if (TOTAL.test(first)) return stray("a total");
    if (COMMENT.test(first) || RULE.test(text)) return stray("a comment");
    // A spreadsheet pads every line of a list alike.
    if (!header && text === first.toLowerCase() && !TITLE.test(first)) {
      firstWidth ??= row.cells.length;
      if (row.cells.length !== firstWidth) return { row: row.number, message: UNEVEN };
    }
    if (header ? text !== titles : !TITLE.test(first)) return null;
    return stray("a title", !header && seen === 1 ? ", or leave out --no-header" : "");
  };
}

/** A line such as "Valid until May" among codes. Where all are made of words, they are passphrases. */
export function findNotes(codes: readonly FileUnit[]): FileError[] {
  // Fields that every line joins alike, as in "user----pass word", make no sentence.
  const [joint] = /[^\p{L}\p{M}\d\s]{2,}/u.exec(codes[0]?.unit.id ?? "") ?? [];
  if (joint && codes.every(({ unit }) => unit.id.indexOf(joint) > 0)) return [];
  const having = (pattern: RegExp): FileUnit[] => codes.filter(({ unit }) => pattern.test(unit.id.normalize()));
  const worded = having(WORDS);
  const odd = ODD_AMONG_CODES.map(having).filter(({ length }) => length < codes.length / 2);
  const notes = new Set([worded.length === codes.length ? [] : worded, ...odd].flat());
  return Array.from(notes, (note) => errorAt(note, undefined, looksLike("a note")));
}
