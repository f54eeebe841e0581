import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, scratchFolder, start } from "../support/processes.js";

const { FUZZ_SEED = "24", FUZZ_RUNS = "400" } = process.env;
const NODE = ["--max-old-space-size=256", "--import=tsx", join(ROOT, "test/cli/fuzz-parsers.ts")];

test.each(["stock files", "seat sheets", "pretix plans", "SQL scripts"])(
  "damaged %s are read or clearly refused, within a small heap and the test's time",
  async (parser) => {
    const args = [...NODE, parser, await scratchFolder(), FUZZ_SEED, FUZZ_RUNS];
    const { code, stdout, stderr } = await start(process.execPath, args, {}, { cwd: ROOT }).ended;
    expect(code, stderr).toBe(0);
    const { read, refused } = JSON.parse(stdout);
    expect(Math.min(read, refused)).toBeGreaterThan(Number(FUZZ_RUNS) / 10);
  },
);
