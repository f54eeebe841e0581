import { type ChildProcess, spawn } from "node:child_process";
import { open } from "node:fs/promises";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Search } from "./server.js";

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
const POLL_EVERY_MS = 50;

export type ServerProcess = { program: string; args: string[]; logFile: string; ping(): Promise<unknown> };

export type StartedProcess = { child: ChildProcess; stop(): Promise<void> };

/** Starts a server and waits until `ping` succeeds. */
export async function startProcess(
  { program, args, logFile, ping }: ServerProcess,
  { env, signal }: Pick<Search, "env" | "signal">,
): Promise<StartedProcess> {
  const log = await open(logFile, "w");
  // In its own process group, so that Ctrl-C lets the gateway finish its calls before the server goes.
  const server = spawn(program, args, { env, detached: true, stdio: ["ignore", log.fd, log.fd] });
  let running = true;
  const exited = new Promise<void>((resolve) => server.on("exit", () => resolve()).on("error", () => resolve()));
  // If this process is killed, the watchdog's input closes, and it stops the server for us.
  const watchdog = spawn("/bin/sh", ["-c", 'read -r line; kill "$0"; kill -CONT "$0"', String(server.pid)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  }).on("error", () => {});
  void exited.then(() => {
    running = false;
    watchdog.kill("SIGKILL");
  });
  await log.close();

  const stop = async (): Promise<void> => {
    server.kill("SIGTERM");
    const force = setTimeout(() => server.kill("SIGKILL"), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(force);
  };

  const giveUpAt = performance.now() + START_TIMEOUT_MS;
  while (running && !signal?.aborted && performance.now() < giveUpAt) {
    try {
      await ping();
      return { child: server, stop };
    } catch {
      await sleep(POLL_EVERY_MS);
    }
  }
  await stop();
  throw new Error(`${basename(program)} did not start. Its log is ${logFile}.`);
}
