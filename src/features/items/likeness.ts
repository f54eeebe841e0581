/** Not + * or #, which do tell names apart. */
const FILLER = /[\s\p{Pd}\p{Cf}\p{Pi}\p{Pf}_.,;:!?'"`/−。、]+/gu;

/**
 * The same for names that differ only as slips of typing or of a spreadsheet do: in case, width, spaces, punctuation,
 * or the zeros before a number. "1-2" and "12" stay apart.
 */
export function likenessOf(name: string): string {
  const spaced = name.normalize("NFKC").toLowerCase().replace(FILLER, " ");
  return spaced.replace(/(?<!\d) | (?!\d)/g, "").replace(/^0+(?=\d+$)/, "") || name;
}
