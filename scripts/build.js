import { execSync } from "node:child_process";
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const CONSOLE = "console";
const BUNDLED = ["preact", "uplot"];

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
cpSync("src/http/pages", "dist/http/pages", {
  recursive: true,
  filter: (path) => !path.endsWith(".ts"),
});

// A browser gets one script and one style sheet, in place of the console's separate files.
rmSync(`dist/${CONSOLE}`, { recursive: true });
const licences = BUNDLED.map((name) => `/*! ${name}\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}*/`);
buildSync({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((file) => `src/${CONSOLE}/${file}`),
  outdir: `dist/${CONSOLE}`,
  loader: { ".html": "copy", ".svg": "copy" },
  footer: { js: licences.join("\n") },
  format: "esm",
  target: "es2023",
  bundle: true,
  minify: true,
});

// Drizzle has other classes and types for `require` than for `import`, and the library must share the app's.
execSync("tsc --project tsconfig.cjs.json", { stdio: "inherit" });
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs" }\n');
