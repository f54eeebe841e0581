// A spreadsheet shows the number 417 as 00417 or SKU-0417 by the cell's format, and saves that in a CSV file.
// The workbook's reader gives only the number, which would be another sku or a wrong code.

/** More formats or styles than a spreadsheet takes. */
const MAX_STYLES = 65_536;
const FORMAT = /<(?:\w+:)?numFmt\s[^<>]*>/g;
const STYLE = /<(?:\w+:)?xf[\s/>][^<>]*/g;
/** Places for digits, and fixed text before and between them. Text after them is a unit, as in `0" pcs"`. */
const DIGIT_FORMAT = /^(?:0|"[^"]*"|\\[^&]|[- ]){1,40}0(?=;|$)/;
const FORMAT_PART = /0|"([^"]*)"|\\?(.)/g;
const WHOLE_NUMBER_CELL =
  /<((?:\w+:)?c\s[^<>]*)>((?:<(?:\w+:)?f\b[^<>]*>(?:[^<]*<\/(?:\w+:)?f>)?)?<(?:\w+:)?v>)(\d{1,15})(?:\.0+)?(?=<)/g;

const attribute = (tag: string, name: string): string | undefined => tag.split(` ${name}="`, 2)[1]?.split('"', 1)[0];

/** By a style's number, the parts of its format. Null is a place for a digit. */
export type DigitFormats = ReadonlyMap<string, readonly (string | null)[]>;

export function readDigitFormats(stylesXml: string): DigitFormats {
  const byId = new Map<string | undefined, (string | null)[]>();
  for (const [tag] of stylesXml.matchAll(FORMAT)) {
    if (byId.size === MAX_STYLES) break;
    const [format] = DIGIT_FORMAT.exec(attribute(tag, "formatCode")?.replaceAll("&quot;", '"') ?? "") ?? [];
    const parts = Array.from(format?.matchAll(FORMAT_PART) ?? [], ([, quoted, single]) => quoted ?? single ?? null);
    // The formats of conditional styles come later, and may reuse an id.
    const id = attribute(tag, "numFmtId");
    if (!byId.has(id)) byId.set(id, parts);
  }
  const formats = new Map<string, (string | null)[]>();
  let style = 0;
  for (const [tag] of stylesXml.split("cellXfs", 2)[1]?.matchAll(STYLE) ?? []) {
    const parts = byId.get(attribute(tag, "numFmtId"));
    if (parts?.length) formats.set(`${style}`, parts);
    if (++style === MAX_STYLES) break;
  }
  return formats;
}

/** Turns each whole number with such a format into the text that it shows. `use` is told the length of each. */
export function applyDigitFormats(sheetXml: string, formats: DigitFormats, use: (size: number) => void): string {
  if (formats.size === 0) return sheetXml;
  return sheetXml.replace(WHOLE_NUMBER_CELL, (cell, tag: string, upToValue: string, digits: string) => {
    const parts = formats.get(attribute(tag, "s") ?? "0");
    if (!parts || (attribute(tag, "t") ?? "n") !== "n") return cell;
    const places = parts.filter((part) => part === null).length;
    const padded = digits.padStart(places, "0");
    // The first place takes the digits that have none.
    const first = padded.length - places + 1;
    const groups = [padded.slice(0, first), ...padded.slice(first)];
    const text = parts.map((part) => part ?? groups.shift()).join("");
    use(text.length);
    return `<${tag.replace(' t="n"', "")} t="str">${upToValue}${text}`;
  });
}
