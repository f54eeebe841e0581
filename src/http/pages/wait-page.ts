import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Words } from "./wait/words/words.js";

type Given = { locale: string; words: Words; isUnknown: boolean };

/** The buyer's page as one document in one language, and the policy that lets only its own parts run. */
export async function readWaitPage(): Promise<{ render(given: Given): string; policy: string }> {
  // A browser hashes the text after making its line ends plain.
  const read = async (name: string): Promise<string> =>
    (await readFile(join(import.meta.dirname, "wait", name), "utf8")).replaceAll("\r\n", "\n");
  const [page, style, script] = await Promise.all([read("index.html"), read("style.css"), read("main.js")]);
  const sourceOf = (text: string): string => `'sha256-${hash("sha256", text, "base64")}'`;
  const html = page
    .replace("</head>", () => `<style>${style}</style></head>`)
    .replace("</body>", () => `<script type="module">${script}</script></body>`);
  return {
    render({ locale, ...given }) {
      const json = JSON.stringify(given).replaceAll("<", "\\u003c");
      return html
        .replace('lang="en"', `lang="${locale}"`)
        .replace("<noscript>", () => `<noscript>${given.words.needsScript}`)
        .replace("</main>", () => `</main><script id="given" type="application/json">${json}</script>`);
    },
    policy: [
      "default-src 'none'",
      `script-src ${sourceOf(script)}`,
      `style-src ${sourceOf(style)}`,
      "img-src data:",
      "connect-src 'self'",
      ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map((directive) => `${directive} 'none'`),
      "require-trusted-types-for 'script'",
    ].join("; "),
  };
}
