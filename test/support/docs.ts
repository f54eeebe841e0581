import { readFileSync } from "node:fs";
import { join } from "node:path";
import { envOf, ROOT, start } from "./processes.js";

export const readPage = (path) => readFileSync(join(ROOT, path), "utf8");

export const examplesIn = (path, language) =>
  Array.from(readPage(path).matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs")), ([, code]) => code);

export const exampleIn = (path, language) => examplesIn(path, language)[0];

export const README_PROGRAM = exampleIn("README.md", "js");

export const runProgram = (program, { urls }) =>
  start(process.execPath, ["--input-type=module", "--eval", program], envOf(urls), { cwd: ROOT }).ended;

export const saidBy = (program) =>
  Array.from(program.matchAll(/console\.log.*\/\/ (.*)/g), ([, line]) => `${line}\n`).join("");
