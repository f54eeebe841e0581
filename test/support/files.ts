import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "./processes.js";

/** Writes a file that lasts as long as the test, and returns its path. */
export async function saved(content, name = "file.csv") {
  const file = join(await scratchFolder(), name);
  writeFileSync(file, content);
  return file;
}
