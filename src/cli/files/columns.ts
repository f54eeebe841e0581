import { UsageError } from "../settings.js";
import type { CellReader } from "./cells.js";
import { type FileError, UnreadableFile } from "./file-errors.js";
import { type EachRow, type Row, type RowLimit, readSheet, topRows } from "./read-sheet.js";

const MAX_TITLES_SHOWN = 60;
const MAX_QUOTED_CHARACTERS = 40;

/** The flags of an import that say how to read its file. `column` has pairs of a field and a title. */
export type SheetFlags = {
  ignore?: string[];
  ignoreOthers?: boolean;
  column?: [string, string][];
  encoding?: string;
  sheet?: string;
  header?: boolean;
};

export type SheetKind<Field extends string> = {
  readers: Record<Field, CellReader>;
  /** A header has one field of each of these lists. */
  required: Field[][];
  /** Other titles that fields go by. */
  aliases?: Record<string, Field>;
  passedOver: string[];
  limit: RowLimit;
  /** No message may quote the file. */
  isSecret?: boolean | undefined;
  /** What else to try when a header lacks these fields. */
  adviceOn?(missing: Field[]): string;
};

/** What each column holds. One with no title must be empty. */
export type Column<Field> = Field | "ignored" | undefined;
export type Table<Field> = { header: Row; columns: Column<Field>[]; eachRow: EachRow };

/** "Per user limit", "per_user_limit" and "perUserLimit" are one title. */
const plain = (title: string): string => title.toLowerCase().replace(/[\s_-]/g, "");
export const quote = (text: string): string => `"${text.slice(0, MAX_QUOTED_CHARACTERS)}"`;

/** Finds the header, and which field each of its columns holds. */
export function readTable<Field extends string>(
  bytes: Buffer,
  kind: SheetKind<Field>,
  flags: SheetFlags,
): Table<Field> {
  const named = namedColumns(kind, flags);
  const meanings = meaningsOfTitles(kind, flags, named);
  const required = [...kind.required, ...Array.from(named.keys(), (field) => [field])];
  const lackedBy = (cells: string[]): Field[][] => {
    const found = new Set(cells.map((cell) => meanings.get(plain(cell))));
    return required.filter((choices) => !choices.some((field) => found.has(field)));
  };
  const sheet = readSheet(bytes, (cells) => lackedBy(cells).length === 0, kind.limit);
  if (!sheet) throw new UnreadableFile({ message: explainNoHeader(bytes, kind, named, lackedBy) });

  const other = flags.ignoreOthers ? "ignored" : undefined;
  const columns = sheet.header.cells.map((title) => meanings.get(plain(title)) ?? other);
  const errors = headerErrors(sheet.header, columns, kind);
  if (errors.length > 0) throw new UnreadableFile(...errors);
  return { ...sheet, columns };
}

export function namedColumns<Field extends string>(
  { readers }: SheetKind<Field>,
  flags: SheetFlags,
): Map<Field, string> {
  const fields = Object.keys(readers) as Field[];
  const named = new Map<Field, string>();
  for (const [given, title] of flags.column ?? []) {
    const field = fields.find((each) => plain(each) === plain(given));
    if (!field) throw new UsageError(`--column takes one of ${fields.join(", ")}, as in --column sku="Item code".`);
    if (named.has(field) || [...named.values()].map(plain).includes(plain(title)))
      throw new UsageError("--column may name each field and each title only once.");
    named.set(field, title);
  }
  return named;
}

/** By plain title. A later entry wins, so the flags overrule the defaults. */
function meaningsOfTitles<Field extends string>(
  { readers, aliases = {}, passedOver }: SheetKind<Field>,
  { ignore = [] }: SheetFlags,
  named: ReadonlyMap<Field, string>,
): Map<string, Column<Field>> {
  const usual = [
    ...(Object.keys(readers) as Field[]).map((field) => [field, field] as const),
    ...Object.entries(aliases),
  ];
  return new Map<string, Column<Field>>([
    ...usual.map(([title, field]) => [plain(title), named.has(field) ? "ignored" : field] as const),
    ...[...passedOver, ...ignore].map((title) => [plain(title), "ignored"] as const),
    ...Array.from(named, ([field, title]) => [plain(title), field] as const),
  ]);
}

function listTitles(titles: readonly string[]): string {
  const more = titles.length > MAX_TITLES_SHOWN ? ` and ${titles.length - MAX_TITLES_SHOWN} more` : "";
  return titles.slice(0, MAX_TITLES_SHOWN).map(quote).join(", ") + more;
}

function explainNoHeader<Field extends string>(
  bytes: Buffer,
  { required, isSecret, adviceOn }: SheetKind<Field>,
  named: ReadonlyMap<Field, string>,
  lackedBy: (cells: string[]) => Field[][],
): string {
  const [likeliest = []] = topRows(bytes)
    .map(({ cells }) => cells.filter(Boolean))
    .map((titles) => ({ titles, lacked: lackedBy(titles).length }))
    .sort((a, b) => a.lacked - b.lacked || b.titles.length - a.titles.length)
    .map(({ titles }) => titles);
  const firstOf = (choices: Field[]): Field => choices.find((field) => named.has(field)) ?? (choices[0] as Field);
  const wanted = [...new Set([...required.map(firstOf), ...named.keys()])].map((field) => named.get(field) ?? field);
  const start = `No row near the top has the title${wanted.length > 1 ? "s" : ""} ${wanted.join(" and ")}.`;
  const missing = [...new Set(lackedBy(likeliest).map(firstOf))];
  const more = adviceOn?.(missing) ?? "";
  if (likeliest.some((title) => /[\0\ufffd]/.test(title)))
    return `${start} Is this a CSV file or an .xlsx workbook? If it is not in UTF-8, name its encoding with --encoding.`;
  if (likeliest.length === 0) return `${start} The file is empty there.`;
  // A single column is a list, which may be one of codes.
  const found = isSecret || likeliest.length < 2 ? "" : ` The titles found are ${listTitles(likeliest)}.`;
  const flags = missing.map((field) => `--column ${field}="TITLE"`).join(" ");
  const others = likeliest.length > wanted.length ? ", and pass --ignore-others to leave out the rest" : "";
  return `${start}${found} Say which to read with ${flags}${others}.${more}`;
}

function headerErrors<Field extends string>(
  { number: row, cells }: Row,
  columns: readonly Column<Field>[],
  { readers, isSecret }: SheetKind<Field>,
): FileError[] {
  const errors: FileError[] = columns.flatMap((column, index) =>
    column && column !== "ignored" && columns.indexOf(column) < index
      ? { row, column: cells[index], message: `Two columns hold the ${column}.` }
      : [],
  );
  const unknown = cells.flatMap((title, index) =>
    title && !columns[index] ? (isSecret ? `${index + 1}` : title) : [],
  );
  const known = `none of ${Object.keys(readers).join(", ")}`;
  if (unknown.length === 1) {
    const message = `This is ${known}. Name its field with --column, or leave it out with --ignore-others.`;
    errors.push({ row, column: unknown[0], message });
  } else if (unknown.length > 1) {
    const message = `${unknown.length} columns are ${known}: ${listTitles(unknown)}. Leave them out with --ignore-others.`;
    errors.push({ row, message });
  }
  return errors;
}
