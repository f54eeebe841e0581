// Preloaded into a child, which then writes the processor time that it has used when it is asked to, and at its end.
import { writeSync } from "node:fs";

function report() {
  const { user, system } = process.cpuUsage();
  writeSync(2, `cpu ms: ${Math.round((user + system) / 1000)}\n`);
}
process.on("SIGUSR2", report).on("exit", report);
