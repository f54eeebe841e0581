import { existsSync } from "node:fs";
import { rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { lockFolder } from "./lock-folder.js";
import { findProgram, runProgram } from "./run-program.js";
import type { Search } from "./server.js";

const INSTALLERS = ["micromamba", "mamba", "conda"];
const PACKAGES = ["mysql-server=8.4", "redis-server"];
const INSTALL_TIMEOUT_MS = 20 * 60 * 1000;

/** The folder with conda-forge's `mysqld` and `redis-server`, installed on first use. Null with no installer. */
export async function findCondaPrograms(search: Search): Promise<string | null> {
  const cache = resolve(search.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stockgate");
  const prefix = join(cache, "servers-8.4");
  const programs = join(prefix, "bin");
  // Written last, so that an interrupted install is done again.
  const installed = join(prefix, "installed");
  if (existsSync(installed)) return programs;

  const installer = (await Promise.all(INSTALLERS.map((name) => findProgram(name, search.env)))).find(Boolean);
  if (!installer) return null;
  search.report(`Installing MySQL 8.4 and Redis from conda-forge with ${basename(installer)}, into ${prefix}...`);
  const unlock = await lockFolder(cache, INSTALL_TIMEOUT_MS, search.signal);
  if (!unlock) throw new Error(`Another process is still installing into ${prefix}.`);
  try {
    if (existsSync(installed)) return programs;
    await rm(prefix, { recursive: true, force: true });
    const args = [
      "create",
      "--yes",
      "--prefix",
      prefix,
      "--override-channels",
      "--channel",
      "conda-forge",
      ...PACKAGES,
    ];
    await runProgram(installer, args, { ...search, timeoutMs: INSTALL_TIMEOUT_MS });
    await writeFile(installed, "");
    return programs;
  } finally {
    await unlock();
  }
}
