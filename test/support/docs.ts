import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./processes.js";

export const readPage = (path) => readFileSync(join(ROOT, path), "utf8");

/** The page's first code block in this language. */
export const exampleIn = (path, language) => new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s").exec(readPage(path))[1];

export const README_PROGRAM = exampleIn("README.md", "js");
