import { expect } from "vitest";

// A stall shows in a child's processor time, which other work on the machine hardly changes, as it does the wall clock.

/** The environment of a child with a heap of 256 MB that reports its processor time. */
export const SMALL_AND_METERED = {
  NODE_OPTIONS: `--max-old-space-size=256 --import=${new URL("report-cpu.mjs", import.meta.url)}`,
};

const reportsIn = (stderr) => Array.from(stderr.matchAll(/^cpu ms: (\d+)\n/gm), ([, ms]) => Number(ms));

/** Of a child that has ended. */
export const cpuMsOf = ({ stderr }) => reportsIn(stderr).at(-1);

/** Of a child that is running. */
export async function cpuMsSoFar({ child, output }) {
  const before = reportsIn(output.stderr).length;
  child.kill("SIGUSR2");
  await expect.poll(() => reportsIn(output.stderr).length, { interval: 5 }).toBeGreaterThan(before);
  return cpuMsOf(output);
}
