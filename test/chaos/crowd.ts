// A program, so that making load does not slow the proxies and the buyers who are being timed.
import { once } from "node:events";
import { connect } from "node:net";
import { sleep, times } from "./helpers.js";
import { failureOf, outcomeOf, requestOf } from "./record.js";

const MAX_CONNECTIONS = 10_000;

const [{ port, name, lines, ms, callers, perSecond }] = await once(process, "message");
const endAt = Date.now() + ms;
const [calls, idle] = [[], []];
let [connections, count] = [0, 0];

/** HTTP by hand, since Node's client would take more of the machine than the gateway does. */
function openConnection() {
  connections++;
  const socket = connect({ host: "127.0.0.1", port, noDelay: true }).setEncoding("latin1");
  let [received, waiting] = ["", null];
  socket.on("data", (text) => {
    received += text;
    const [head, body = ""] = received.split("\r\n\r\n");
    const header = (field) => new RegExp(`\n${field}: (\\S+)`).exec(head)?.[1];
    if (!(body.length >= Number(header("content-length")))) return;
    received = "";
    const headers = { "retry-after": header("retry-after") };
    waiting.resolve({ status: Number(head.slice(9, 12)), headers, body: JSON.parse(body) });
  });
  socket.on("error", (error) => waiting.reject(error)).on("close", () => waiting.reject(new Error("closed")));
  return (path, body, headers) =>
    new Promise((resolve, reject) => {
      waiting = { resolve, reject };
      const json = JSON.stringify(body);
      const head = `POST ${path} HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/json\r\n`;
      socket.write(
        `${head}idempotency-key: ${headers["idempotency-key"]}\r\ncontent-length: ${json.length}\r\n\r\n${json}`,
      );
    });
}

async function buy() {
  const newConnection = idle.length === 0;
  const send = idle.pop() ?? openConnection();
  const wish = { op: "reserve", userId: String(++count), key: `${name}-${count}`, confirm: true };
  const startedAt = Date.now();
  const outcome = await send(...requestOf({ ...wish, lines })).then(outcomeOf, failureOf);
  calls.push({ ...wish, startedAt, endedAt: Date.now(), ...outcome, newConnection });
  if (!outcome.error) idle.push(send);
  return outcome;
}

/** Each asks again when it is answered, or when Retry-After says. */
async function caller() {
  while (Date.now() < endAt) {
    const { code, retryAfter = 1 } = await buy();
    if (code !== "ok") await sleep(retryAfter * 1000);
  }
}

/** Buyers come at the rate, however slowly they are answered. */
async function arrive() {
  const all = [];
  while (Date.now() < endAt) {
    const due = ((Date.now() - endAt + ms) * perSecond) / 1000;
    while (count < due && (idle.length > 0 || connections < MAX_CONNECTIONS)) all.push(buy());
    await sleep(5);
  }
  await Promise.all(all);
}

await (callers ? Promise.all(times(callers, caller)) : arrive());
process.send({ calls, from: endAt - ms, to: endAt }, () => process.exit());
