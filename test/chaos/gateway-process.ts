import { fork } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { insist, until } from "./helpers.js";

const CLI = join(import.meta.dirname, "../../dist/cli/main.js");
const PRELOAD = new URL("inside-gateway.mjs", import.meta.url).href;
const HUNG_AFTER_MS = 60_000;

/** A `stockgate serve` process, which can be started again after it has ended. */
export function gatewayProcess(name, env) {
  let agent = new Agent();
  const gateway = {
    name,
    /** Whether buyers are sent to it. */
    open: false,
    log: [],

    async start(more = {}) {
      const child = fork(CLI, ["serve", "--no-keys"], {
        env: { PORT: "0", ...env, ...more },
        execArgv: ["--import", PRELOAD, "--expose-gc"],
        silent: true,
      });
      let output = "";
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding("utf8").on("data", (lines) => {
          output ||= /http:\/\/127\S+\d/.exec(lines)?.[0] ?? "";
          gateway.log.push(...lines.trim().split("\n"));
        });
      }
      Object.assign(gateway, { child, exited: once(child, "exit") });
      await until(`${name} listens`, () => output || child.exitCode !== null);
      insist(output, `${name} did not start: ${gateway.log.at(-1)}`);
      agent = new Agent({ keepAlive: true, maxFreeSockets: 32 });
      Object.assign(gateway, { port: Number(new URL(output).port), open: true });
    },

    /** Resolves with the exit code. */
    async end(signal) {
      gateway.open = false;
      gateway.child?.kill(signal);
      return (await gateway.exited)?.[0];
    },

    async lookInside() {
      gateway.child.send("report");
      return (await once(gateway.child, "message"))[0];
    },

    hangUp: () => agent.destroy(),

    send: (method, path, body?, more = {}) =>
      new Promise((resolve, reject) => {
        const headers = { "content-type": "application/json", ...more };
        const options = { host: "127.0.0.1", port: gateway.port, method, path, headers, agent, timeout: HUNG_AFTER_MS };
        const outgoing = request(options, (reply) => {
          const read = (json) => ({ status: reply.statusCode, headers: reply.headers, body: JSON.parse(json) });
          text(reply).then(read).then(resolve, reject);
        });
        outgoing
          .on("timeout", () => outgoing.destroy(new Error("hung")))
          .on("error", (error) => reject(Object.assign(error, { newConnection: !outgoing.reusedSocket })));
        outgoing.end(body && JSON.stringify(body));
      }),
  };
  return gateway;
}
