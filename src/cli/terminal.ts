import Table from "cli-table3";

const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu;
const CONTROLS = /[^\P{Cc}\t\n]/gu;

const spellOut = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Other people's text, with whatever a terminal would act on spelled out as JSON does. */
export function printable(text: string): string {
  return text.replace(UNSAFE, spellOut);
}

/** The same, for a message of several lines. */
export function printableLines(text: string): string {
  return text.split("\n").map(printable).join("\n");
}

/** For a file or a pipe, which may well end on a terminal. It changes no name, since those have no control character. */
export function withoutControls(text: string): string {
  return text.replace(CONTROLS, spellOut);
}

export function printJson(value: unknown): void {
  console.log(printable(JSON.stringify(value)));
}

export function table(head: string[], rows: (string | number)[][]): string {
  const drawn = new Table({ head, style: { head: [], border: [], compact: true } });
  drawn.push(...rows.map((row) => row.map((cell) => printable(String(cell)))));
  return drawn.toString();
}
