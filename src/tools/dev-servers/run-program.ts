import { execFile } from "node:child_process";
import { basename } from "node:path";
import which from "which";
import type { Environment } from "./server.js";

export function findProgram(name: string, env: Environment): Promise<string | null> {
  return which(name, { path: env.PATH || "/nonexistent", nothrow: true });
}

export function lastLine(output: string): string {
  return output.trim().split("\n").at(-1)?.trim() ?? "";
}

/** Runs a program to its end, with no shell, and returns what it printed. */
export function runProgram(
  program: string,
  args: readonly string[],
  { env, signal, timeoutMs }: { env: Environment; signal?: AbortSignal | undefined; timeoutMs?: number },
): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env, signal, timeout: timeoutMs, maxBuffer: 64 * 1024 * 1024 };
    execFile(program, args, options, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const errors = stderr.split("\n").filter((line) => line.includes("[ERROR]"));
      reject(new Error(`${basename(program)} failed: ${errors[0] ?? (lastLine(stderr) || error.code)}`));
    });
  });
}
