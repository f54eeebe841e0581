import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BUGS } from "./bugs.js";

// Shows that the simulator can fail: it has to catch each bug, planted alone in a copy of the source.
// With an argument, only the bugs whose names contain it are planted.

const CATCH_WITHIN_MS = 60_000;
const ROOT = join(import.meta.dirname, "../..");
const copy = mkdtempSync(join(tmpdir(), "stockgate-bugs-"));

/** The simulator's last line, or null if it has crashed or run out of time. */
function simulateCopy(seed, runs) {
  const args = ["--import", "tsx", "test/simulator/main.ts", "--json", "--seed", `${seed}`, "--runs", `${runs}`];
  const options = { cwd: copy, encoding: "utf8", timeout: CATCH_WITHIN_MS, maxBuffer: 2 ** 28 };
  const { stdout, stderr, error } = spawnSync(process.execPath, args, options);
  if (stdout.startsWith("{")) return JSON.parse(stdout);
  if (!error) console.error(stderr);
  return null;
}

function plant({ file, text, becomes }) {
  const path = join(copy, "src", file);
  const source = readFileSync(path, "utf8");
  const parts = source.split(text);
  if (parts.length !== 2) return { isCaught: false, how: `its text stands ${parts.length - 1} times in ${file}` };

  writeFileSync(path, parts.join(becomes));
  const startedAt = performance.now();
  const failure = simulateCopy(1, 1_000_000)?.failure;
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  writeFileSync(path, source);
  if (!failure) return { isCaught: false, how: `no promise was broken in ${seconds} s` };

  const { seed, broken } = failure;
  // A patch that names something which has gone only throws, and that is not the bug that was meant.
  const isStale = /is not (defined|a function)|Cannot read prop/.test(JSON.stringify(broken));
  if (isStale) return { isCaught: false, how: "the patched code throws" };
  const unpatched = simulateCopy(seed, 1);
  if (!unpatched || unpatched.failure) return { isCaught: false, how: `seed ${seed} fails without the bug too` };
  return { isCaught: true, how: `seed ${seed}, ${seconds} s: ${Object.keys(broken).join(", ")}` };
}

try {
  for (const path of [
    "src",
    "test/simulator",
    "test/chaos/checker",
    "test/support/whole-from.ts",
    "package.json",
    "tsconfig.json",
  ]) {
    cpSync(join(ROOT, path), join(copy, path), { recursive: true });
  }
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  const chosen = Object.entries(BUGS).filter(([name]) => name.includes(process.argv[2] ?? ""));
  if (chosen.length === 0) throw new Error(`No bug's name contains "${process.argv[2]}".`);
  for (const [name, bug] of chosen) {
    const { isCaught, how } = plant(bug);
    console.log(`${isCaught ? "caught" : "MISSED"}  ${name} (${how})`);
    if (!isCaught) process.exitCode = 1;
  }
} finally {
  rmSync(copy, { recursive: true, force: true });
}
