import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll, expect } from "vitest";
import { ROOT, start } from "./processes.js";

export const toolOf = (name) => join(ROOT, "node_modules/.bin", name);

/** Returns what the program printed, having checked that it succeeded. */
export async function run(cwd, [program, ...args], env = {}) {
  const { code, stdout, stderr } = await start(program, args, env, { cwd }).ended;
  expect(code, stdout + stderr).toBe(0);
  return stdout;
}

export async function writeFiles(folder, files) {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
}

/** Makes apps that last for the test file. Each is installed by the first test that asks for it, since that is slow. */
export function useApps() {
  const folders = [];
  afterAll(() => Promise.all(folders.map((folder) => rm(folder, { recursive: true, force: true }))));

  async function newFolder() {
    const folder = await mkdtemp(join(tmpdir(), "stockgate-app-"));
    folders.push(folder);
    return folder;
  }

  const packed = lazily(async () => {
    const folder = await newFolder();
    const output = await run(ROOT, ["npm", "pack", "--silent", "--pack-destination", folder]);
    return join(folder, output.trim().split("\n").at(-1));
  });

  const appWith = (source, ...more) =>
    lazily(async () => {
      const folder = await newFolder();
      await writeFiles(folder, { "package.json": JSON.stringify({ name: "shop", type: "module" }) });
      await run(folder, ["npm", "install", "--prefer-offline", "--no-audit", await source(), ...more]);
      return folder;
    });

  return { packed, appWith };
}

function lazily(make) {
  let made = null;
  return () => {
    made ??= make();
    return made;
  };
}
