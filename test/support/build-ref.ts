import { execFile } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rename, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

// Not from processes.ts, which loads only under Vitest.
const ROOT = join(import.meta.dirname, "../..");

async function run(cwd, program, ...args) {
  const { stdout } = await promisify(execFile)(program, args, { cwd }).catch((error) => {
    // tsc gives its reasons on standard output.
    throw new Error(`${error.message}${error.stdout ?? ""}`);
  });
  return stdout.trim();
}

/** Builds a commit of this repository with this checkout's `node_modules`, once. Returns the folder that has `dist`. */
export async function buildRef(ref) {
  const commit = await run(ROOT, "git", "rev-parse", "--verify", `${ref}^{commit}`).catch((cause) => {
    const advice = "It needs a git clone with its history: in a shallow one, run `git fetch --unshallow`.";
    throw new Error(`Cannot build ${ref}, since git does not find it here. ${advice}`, { cause });
  });
  const tools = ROOT + (await readFile(join(ROOT, "package-lock.json"), "utf8"));
  const folder = join(tmpdir(), `stockgate-build-${hash("sha256", commit + tools).slice(0, 16)}`);
  if (existsSync(folder)) return folder;

  // Renamed only when whole, so that a killed or simultaneous build leaves no half of one in the cache.
  const draft = await mkdtemp(`${folder}-`);
  try {
    await run(ROOT, "git", "archive", `--output=${join(draft, "source.tar")}`, commit);
    await run(draft, "tar", "-xf", "source.tar");
    await symlink(join(ROOT, "node_modules"), join(draft, "node_modules"));
    await run(draft, "npm", "run", "build");
    await rename(draft, folder).catch((error) => {
      if (!existsSync(folder)) throw error;
    });
    return folder;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}
