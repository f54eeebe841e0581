import { execSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const CONSOLE = "console";
const BUNDLED = ["csv-stringify", "preact", "uplot"];
const FOR_BROWSERS = { format: "esm", target: "es2023", bundle: true, minify: true };

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
cpSync("src/http/pages", "dist/http/pages", {
  recursive: true,
  filter: (path) => !path.endsWith(".ts"),
});

// The buyer's page has its script and its style inside it.
buildSync({
  entryPoints: ["main.ts", "style.css"].map((file) => `src/http/pages/wait/${file}`),
  outdir: "dist/http/pages/wait",
  ...FOR_BROWSERS,
});

// A browser gets one script and one style sheet, in place of the console's separate files.
rmSync(`dist/${CONSOLE}`, { recursive: true });
const licences = BUNDLED.map((name) => `/*! ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}*/`);
buildSync({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((file) => `src/${CONSOLE}/${file}`),
  outdir: `dist/${CONSOLE}`,
  loader: { ".html": "copy", ".svg": "copy" },
  footer: { js: licences.join("\n") },
  ...FOR_BROWSERS,
});

// Drizzle has other classes and types for `require` than for `import`, and the library must share the app's.
execSync("tsc --project tsconfig.cjs.json", { stdio: "inherit" });
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
