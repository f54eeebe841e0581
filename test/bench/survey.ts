// Every operation through each way in, to find the slowest.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { pino } from "pino";
import { createClient } from "../../dist/client/index.js";
import { OPERATIONS } from "../../dist/gateway/operations.js";
import { createServer } from "../../dist/http/server.js";
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { withGateway } from "./library.js";
import { inScratchDatabase } from "./run.js";
import { printRows, shown } from "./show.js";
import { SIZES } from "./survey-steps.js";

const callOn = (gateway) => (name, args) => name.split(".").reduce((owner, key) => owner[key], gateway)(...args);

/** One plain request, made from the operation's declaration. One whose URL does not map to its arguments goes to `other`. */
const requestTo = (url, other) => async (name, args) => {
  const operation = new Map(OPERATIONS).get(name);
  const route = [operation.route ?? []].flat().find(({ answer, query }) => !answer && !query);
  if (!route) return other(name, args);
  const [method, template] = route.at.split(" ");
  const rest = [...args];
  const path = template.replace(/:\w+/g, () => encodeURIComponent(rest.shift()));
  const { idempotencyKey, ...input } = rest[0] ?? {};
  const headers = { "content-type": "application/json", ...(idempotencyKey && { "idempotency-key": idempotencyKey }) };
  const reply = await (method === "GET"
    ? fetch(`${url}${path}?${new URLSearchParams(input)}`)
    : fetch(url + path, { method, headers, body: JSON.stringify(input) }));
  return { ...(await reply.json()), ...(!reply.ok && { ok: false }) };
};

/** Adds each step's milliseconds for a call to its row. */
async function timeSteps(gateway, call, shop, { calls: usualCalls, callers, stepsIn }, rows) {
  const { prepare, awaitTurns, steps } = stepsIn(shop);
  await prepare(gateway);
  for (const [name, argsOf, keep, remark] of steps) {
    await awaitTurns(gateway);
    // The first prune does all the work.
    const [calls, startedAt] = [name === "prune" ? 1 : usualCalls, performance.now()];
    const title = remark ? `\`${name}\` ${remark}` : `\`${name}\``;
    const figure = await drive({ callers, visits: calls, untilMs: Number.POSITIVE_INFINITY }, async (n) => {
      const result = await call(name, argsOf(n));
      if (result === null || result.ok === false)
        throw new Error(result?.message ?? result?.detail ?? "It found nothing.");
      keep?.(n, result);
    }).then(
      () => shown((performance.now() - startedAt) / calls),
      (error) => {
        console.error(`${title} failed in ${shop}: ${error.message}`);
        process.exitCode = 1;
        return "failed";
      },
    );
    console.error(`${shop}, ${title}: ${figure}`);
    rows.set(title, [...(rows.get(title) ?? []), figure]);
  }
}

const COMMANDS = [
  ["items", "list"],
  ["items", "get", "large-library-hall-0"],
  ["units", "list", "large-library-hall-0"],
  ["reservations", "list", "--sku", "small-library-hot"],
  ["queues", "list"],
  ["audit"],
];

async function timeCommands({ build, urls }) {
  const rows = [];
  for (const args of COMMANDS) {
    const [startedAt, options] = [performance.now(), { env: { MYSQL_URL: urls.mysql }, maxBuffer: 2 ** 28 }];
    await promisify(execFile)(process.execPath, [join(build, "dist/cli/main.js"), ...args], options);
    rows.push([`\`${args.join(" ")}\``, shown(performance.now() - startedAt)]);
  }
  printRows([["Command", "ms"], ...rows]);
}

export const survey = (urls, build) =>
  inScratchDatabase(urls, build, (database) =>
    withGateway(database, {}, async (gateway) => {
      const app = await createServer({ gateway, logger: pino({ level: "warn" }), version: "survey" });
      const [rows, heads] = [new Map(), ["Operation"]];
      try {
        const url = await app.listen({ host: "127.0.0.1", port: 0 });
        const client = callOn(createClient({ url }));
        const ways = { library: callOn(gateway), HTTP: requestTo(url, client), client };
        for (const [size, load] of Object.entries(SIZES)) {
          for (const [way, call] of Object.entries(ways)) {
            heads.push(`${way}, ${size}`);
            await timeSteps(gateway, call, `${size}-${way}`, load, rows);
          }
        }
      } finally {
        printRows([heads, ...Array.from(rows, ([title, figures]) => [title, ...figures])]);
        await app.close();
      }
      await timeCommands(database);
    }),
  );
