import { once } from "node:events";
import { connect } from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { fastify } from "fastify";
import { expect, onTestFinished, test, vi } from "vitest";
import { drainOnClose } from "../../src/http/drain.js";
import { signal } from "../support/tcp-proxy.js";

/** A server whose clock the test moves. `/held` and `/stream` are answered when `release` is called. */
async function startServer() {
  const { fired: released, fire: release } = signal();
  const { fired: arrived, fire: noteArrival } = signal();
  const app = fastify({ return503OnClosing: false });
  drainOnClose(app);
  app.get("/now", async () => "answer");
  app.get("/held", () => {
    noteArrival();
    return released.then(() => "answer");
  });
  app.get("/stream", (_request, reply) => {
    const stream = new PassThrough();
    void released.then(() => stream.end("answer"));
    noteArrival();
    return reply.send(stream);
  });
  await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => {
    vi.useRealTimers();
    app.server.closeAllConnections();
  });

  async function openIdle() {
    const socket = connect(app.server.address().port, "127.0.0.1");
    const send = (path) => socket.write(`GET ${path} HTTP/1.1\r\nHost: shop\r\n\r\n`);
    send("/now");
    await once(socket, "data");
    // All that it gets from now on, until the server hangs up.
    return { send, rest: text(socket).catch(({ code }) => code) };
  }

  async function beginToClose() {
    vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval", "performance"] });
    const closed = app.close();
    while (app.server.listening) await setImmediate();
    return { closed };
  }
  return { openIdle, beginToClose, arrived, release };
}

async function pass(ms) {
  for (let passed = 0; passed < ms; passed += 50) {
    vi.advanceTimersByTime(50);
    await setImmediate();
  }
}

test("a request that arrives on an idle connection while the closing process is stalled is answered", async () => {
  const { openIdle, beginToClose } = await startServer();
  const idle = await openIdle();
  const { closed } = await beginToClose();
  // From the event loop's last phase, so that the timers run before it reads again, as they do after a stall.
  await setImmediate();
  idle.send("/now");
  vi.advanceTimersByTime(5000);
  expect(await idle.rest).toContain("answer");
  await closed;
});

test("a client that gets a late answer can go on with its other connection", async () => {
  const { openIdle, beginToClose, arrived, release } = await startServer();
  const [busy, idle] = [await openIdle(), await openIdle()];
  busy.send("/held");
  await arrived;
  const { closed } = await beginToClose();
  await pass(500);
  release();
  expect(await busy.rest).toContain("answer");
  await pass(100);
  idle.send("/now");
  expect(await idle.rest).toContain("answer");
  await closed;
});

test.each(["/held", "/stream"])(
  "%s is answered however late, and idle connections do not wait for it",
  async (path) => {
    const { openIdle, beginToClose, arrived, release } = await startServer();
    const [busy, idle] = [await openIdle(), await openIdle()];
    busy.send(path);
    await arrived;
    const { closed } = await beginToClose();
    await pass(10_000);
    expect(await idle.rest).toBe("");
    release();
    await pass(3000);
    expect(await busy.rest).toContain("answer");
    await closed;
  },
);
