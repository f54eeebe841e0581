import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export function signal() {
  let fire = (_value?) => {};
  const fired = new Promise((resolve) => {
    fire = resolve;
  });
  return { fired, fire };
}

/** A loopback TCP proxy in front of a test server, which can record, hold, delay, rewrite or cut what a client sends. */
export async function openProxy(targetUrl, { record = true } = {}) {
  let target = new URL(targetUrl);
  let delayMs = 0;
  const links = new Set();
  const traps = [];
  const sent = [];
  let mode = "open";
  let rewrite = (text) => text;

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (mode === "refusing") return void client.destroy();
    const port = Number(target.port) || (target.protocol === "mysql:" ? 3306 : 6379);
    const upstream = connect({ host: target.hostname, port, noDelay: true });
    const link = {
      /** While false, the server hears nothing of the client's going, and the client nothing from the server. */
      joined: true,
      /** Nothing passes either way, as after a cable is pulled. */
      dead: false,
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
    let previous = "";
    client.on("data", (bytes) => {
      const delayed = delayMs > 0 && sleep(delayMs);
      inOrder = inOrder.then(async () => {
        await delayed;
        if (mode === "silent" || link.dead) return;
        const text = bytes.toString("latin1");
        if (record) sent.push(text);
        const forward = () => upstream.write(rewrite(text), "latin1");
        const index = traps.findIndex(({ pattern, after }) => pattern.test(text) && (after?.test(previous) ?? true));
        previous = text;
        if (index === -1) forward();
        else await traps.splice(index, 1)[0].spring({ ...link, link, forward });
      });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cutAll = () => {
    for (const link of links) link.cut();
  };

  const url = new URL(targetUrl);
  url.host = `127.0.0.1:${server.address().port}`;
  /** A trap springs once, on a message that matches `pattern` and, if given, follows one that matches `after`. */
  const trap = (action) => (pattern, after?) => {
    const sprung = signal();
    traps.push({ pattern, after, spring: (caught) => action(caught, sprung.fire) });
    return sprung.fired;
  };
  return {
    url: url.href,
    close() {
      cutAll();
      server.close();
    },
    cutAll,
    /** Takes away the traps that have not sprung. */
    disarm: () => void traps.splice(0),
    /** Holds everything that clients send for this long. */
    delay: (ms) => {
      delayMs = ms;
    },
    /** Sends new connections to another server, as when an address moves. Open ones stay where they are. */
    pointAt: (nextUrl) => {
      target = new URL(nextUrl);
    },
    /** Swallows all traffic on the connections that are open now. New ones work. */
    blackHole() {
      for (const link of links) Object.assign(link, { joined: false, dead: true });
    },
    /** How often clients have sent something that matches. */
    count: (pattern) => sent.join("\n").match(new RegExp(pattern, "g"))?.length ?? 0,
    forget: () => sent.splice(0),
    /** The replacement must keep the length, which the packet's header states. */
    rewrite: (change) => {
      rewrite = change;
    },
    /** Holds back the next matching message. Resolves, once it has one, with the function that lets it go. */
    hold: trap(async ({ forward }, report) => {
      const released = signal();
      report(released.fire);
      await released.fired;
      forward();
    }),
    /** Cuts the connection in place of delivering the next matching message. */
    cutBefore: trap(({ cut }, report) => report(cut())),
    /** Delivers the next matching message, and cuts the connection in place of the reply. */
    cutAfter: trap(async ({ link, upstream, forward, cut }, report) => {
      link.joined = false;
      forward();
      await once(upstream, "data");
      report(cut());
    }),
    /** Delivers the next matching message, and keeps the reply. Resolves, once it has one, with the function that sends it. */
    holdReply: trap(async ({ link, client, upstream, forward, cut }, report) => {
      const kept = [];
      const keep = (bytes) => kept.push(bytes);
      link.joined = false;
      upstream.on("data", keep);
      client.on("end", cut).on("close", cut);
      forward();
      await new Promise((resolve) => upstream.once("data", resolve).once("close", resolve));
      const send = () => {
        link.joined = true;
        upstream.off("data", keep);
        client.write(Buffer.concat(kept));
        if (upstream.destroyed) client.end();
      };
      report(Object.assign(send, { clientHasGone: () => client.destroyed }));
    }),
    /** Cuts only the client off at the next matching message. Resolves with the function that delivers it late. */
    strand: trap(({ link, client, forward }, report) => {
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
