import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

export function signal() {
  let fire = (_value?) => {};
  const fired = new Promise((resolve) => {
    fire = resolve;
  });
  return { fired, fire };
}

/** A loopback TCP proxy in front of a test server, which can record, hold, rewrite or cut what a client sends. */
export async function startProxy(targetUrl) {
  const target = new URL(targetUrl);
  const targetPort = Number(target.port) || (target.protocol === "mysql:" ? 3306 : 6379);
  const links = new Set();
  const traps = [];
  const sent = [];
  let mode = "open";
  let rewrite = (text) => text;

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (mode === "refusing") return void client.destroy();
    const upstream = connect({ host: target.hostname, port: targetPort, noDelay: true });
    const link = {
      /** While false, the server hears nothing of the client's going, and the client nothing from the server. */
      joined: true,
      client,
      upstream,
      cut() {
        links.delete(link);
        client.destroy();
        upstream.destroy();
      },
    };
    links.add(link);
    for (const socket of [client, upstream]) {
      for (const event of ["error", "close", "end"])
        socket.on(event, () => link.joined && mode !== "silent" && link.cut());
    }
    upstream.on("data", (bytes) => link.joined && mode !== "silent" && client.write(bytes));
    let inOrder = Promise.resolve();
    client.on("data", (bytes) => {
      inOrder = inOrder.then(async () => {
        if (mode === "silent") return;
        const text = bytes.toString("latin1");
        sent.push(text);
        const forward = () => upstream.write(rewrite(text), "latin1");
        const index = traps.findIndex(({ pattern }) => pattern.test(text));
        if (index === -1) forward();
        else await traps.splice(index, 1)[0].spring({ ...link, link, forward });
      });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cutAll = () => {
    for (const link of links) link.cut();
  };
  onTestFinished(() => {
    cutAll();
    server.close();
  });

  const url = new URL(targetUrl);
  url.host = `127.0.0.1:${server.address().port}`;
  const trap = (pattern, action) => {
    const sprung = signal();
    traps.push({ pattern, spring: (caught) => action(caught, sprung.fire) });
    return sprung.fired;
  };
  return {
    url: url.href,
    /** How often clients have sent something that matches. */
    count: (pattern) => sent.join("\n").match(new RegExp(pattern, "g"))?.length ?? 0,
    forget: () => sent.splice(0),
    /** The replacement must keep the length, which the packet's header states. */
    rewrite: (change) => {
      rewrite = change;
    },
    /** Holds back the next matching message. Resolves, once it has one, with the function that lets it go. */
    hold: (pattern) =>
      trap(pattern, async ({ forward }, report) => {
        const released = signal();
        report(released.fire);
        await released.fired;
        forward();
      }),
    /** Cuts the connection in place of delivering the next matching message. */
    cutBefore: (pattern) => trap(pattern, ({ cut }, report) => report(cut())),
    /** Delivers the next matching message, and cuts the connection in place of the reply. */
    cutAfter: (pattern) =>
      trap(pattern, async ({ link, upstream, forward, cut }, report) => {
        link.joined = false;
        forward();
        await once(upstream, "data");
        report(cut());
      }),
    /** Cuts only the client off at the next matching message. Resolves with the function that delivers it late. */
    strand: (pattern) =>
      trap(pattern, ({ link, client, forward }, report) => {
        link.joined = false;
        client.destroy();
        report(forward);
      }),
    /** "open", "refusing" (as a dead server) or "silent" (as a frozen one). */
    become(next) {
      if (next !== "silent") cutAll();
      mode = next;
    },
  };
}
