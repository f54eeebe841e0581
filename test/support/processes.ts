import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";

export const ROOT = join(import.meta.dirname, "../..");
export const CLI = join(ROOT, "dist/cli/main.js");

const OWN_VARIABLES = /^(MYSQL_URL|REDIS_URL|HOST|PORT|LOG_LEVEL|(MYSQL|REDIS)_TLS_.*|STOCKGATE_.*|npm_.*)$/;

export async function scratchFolder() {
  const folder = await mkdtemp(join(tmpdir(), "stockgate-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts a program that sees none of Stockgate's variables but `env`. It is ended with the test. */
export function start(program, args, env = {}, options = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !OWN_VARIABLES.test(name));
  const child = spawn(program, args, { env: { ...Object.fromEntries(inherited), ...env }, ...options });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill("SIGCONT");
    child.kill("SIGTERM");
    await ended;
  });

  async function waitFor(pattern, timeout = 50_000) {
    const isOver = () => pattern.test(output.stdout) || child.exitCode !== null;
    await expect.poll(isOver, { timeout }).toBe(true);
    expect(output.stdout, output.stderr).toMatch(pattern);
    return pattern.exec(output.stdout);
  }
  return { child, output, ended, waitFor };
}

export const envOf = ({ mysql, redis }) => ({ MYSQL_URL: mysql, REDIS_URL: redis });
export const startCli = (args, env, options?) => start(process.execPath, [CLI, ...args], env, options);
export const runCli = (args, env) => startCli(args, env).ended;

export async function startServe(urls, env = {}, args = []) {
  const service = startCli(["serve", "--no-keys", ...args], { ...envOf(urls), PORT: "0", ...env });
  const [address] = await service.waitFor(/http:\/\/127\.0\.0\.1:\d+/);
  return { ...service, address, ...httpClient(address) };
}

export function httpClient(address) {
  async function request(method, path, body?, headers = {}) {
    const reply = await fetch(address + path, {
      method,
      headers: { ...(body === undefined ? {} : { "content-type": "application/json" }), ...headers },
      body: typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body,
    });
    const json = await reply.json();
    return {
      ok: reply.ok,
      status: reply.status,
      code: json.code,
      headers: Object.fromEntries(reply.headers),
      body: json,
    };
  }
  const reserve = ({ idempotencyKey, ...body }, headers = {}) =>
    request("POST", "/v1/reservations", body, { "idempotency-key": idempotencyKey, ...headers });
  return { request, reserve };
}
