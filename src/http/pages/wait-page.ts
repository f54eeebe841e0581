import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { join } from "node:path";

/** The buyer's page as one document, which is the same for everybody, and the policy that lets only its own parts run. */
export async function readWaitPage(): Promise<{ html: string; policy: string }> {
  // A browser hashes the text after making its line ends plain.
  const read = async (name: string): Promise<string> =>
    (await readFile(join(import.meta.dirname, "wait", name), "utf8")).replaceAll("\r\n", "\n");
  const [page, style, script] = await Promise.all([read("index.html"), read("style.css"), read("main.js")]);
  const sourceOf = (text: string): string => `'sha256-${hash("sha256", text, "base64")}'`;
  return {
    html: page
      .replace("</head>", () => `<style>${style}</style></head>`)
      .replace("</body>", () => `<script type="module">${script}</script></body>`),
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
