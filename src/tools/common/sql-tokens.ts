const PLACEHOLDERS = [
  // Drivers
  /\?\d*|:\w+|\$\d+(?![\w$])/,
  // printf. Straight after an operand, % is the remainder.
  /(?<![\w`)])%(?:\(\w+\)|\d+\$)?\d*(?:\.\d+)?l{0,2}[sdiufgv]\b/,
  // Mappers and templates
  /\{\{[^{}\r\n]+\}\}|[#$]\{[^{}\r\n]+\}|\{[\w.]*\}/,
  // A list, as MySQL's digests shorten it
  /\.\.\./,
];

/** MySQL's lexical rules. An opening quote or comment that never closes takes the rest of the text. */
const PATTERNS = {
  space: /\s+/,
  executable: /\/\*![\s\S]*?\*\//,
  hint: /\/\*\+[\s\S]*?\*\//,
  // Before `comment`, which `#` also starts.
  placeholder: new RegExp(PLACEHOLDERS.map(({ source }) => source).join("|")),
  comment: /\/\*[\s\S]*?\*\/|(?:#|--(?=\s|$))[^\r\n]*/,
  string: /'(?:[^'\\]|\\[\s\S]|'')*'(?!')|"(?:[^"\\]|\\[\s\S]|"")*"(?!")/,
  name: /`(?:[^`]|``)*`/,
  unclosed: /(?:['"`]|\/\*)[\s\S]*/,
  number: /(?:0x[\da-fA-F]+|0b[01]+|\d+(?:\.\d*)?(?:[eE][+-]?\d+)?)(?![\w$])/,
  word: /(?:[\w$@]|[^\s\p{ASCII}])+/u,
  symbol: /&&|\|\||!=|\\[gG]|[\s\S]/,
};

export type Token = { kind: keyof typeof PATTERNS; text: string };
/** `line` is where its first word stands, counted from 1. */
export type SourceStatement = { line: number; tokens: Token[] };

const ENDINGS = [";", "\\g", "\\G"];
const KINDS = Object.keys(PATTERNS) as Token["kind"][];
const ANY_TOKEN = new RegExp(KINDS.map((kind) => `(${PATTERNS[kind].source})`).join("|"), "gu");

export function tokenize(text: string): Token[] {
  return Array.from(text.matchAll(ANY_TOKEN), ([token, ...groups]) => ({
    kind: KINDS[groups.findIndex((group) => group !== undefined)] ?? "symbol",
    text: token,
  }));
}

export function isBlank({ kind }: Token): boolean {
  return kind === "space" || kind === "comment";
}

/** The parser takes or refuses a text as a whole, so each statement is cut out first and stands or falls alone. */
export function splitStatements(text: string): SourceStatement[] {
  const statements: SourceStatement[] = [];
  let open: SourceStatement | null = null;
  let line = 1;
  for (const token of tokenize(text)) {
    if (ENDINGS.includes(token.text)) open = null;
    else if (open) open.tokens.push(token);
    else if (!isBlank(token)) {
      open = { line, tokens: [token] };
      statements.push(open);
    }
    line += token.text.match(/\r\n?|\n/g)?.length ?? 0;
  }
  return statements;
}

/** On one line, and without comments. */
export function textOf(tokens: readonly Token[]): string {
  return tokens
    .map((token) => (isBlank(token) ? " " : token.text))
    .filter((text, index, all) => text !== " " || all[index - 1] !== " ")
    .join("")
    .trim();
}

/** Puts `?` for every string and number, since they can be passwords, tokens or people's names. */
export function hideValues(statement: string): string {
  // To the server, a mapper's #{…} is a comment, and braces can hold values.
  const isValue = ({ kind, text }: Token): boolean =>
    ["string", "number", "unclosed", "executable"].includes(kind) || (kind === "placeholder" && text.endsWith("}"));
  const tokens = tokenize(statement).map(
    (token): Token => (isValue(token) ? { kind: "placeholder", text: "?" } : token),
  );
  return textOf(tokens);
}
