// Forwards loopback ports to others, each way after a delay. It is a process of its own, so that it keeps good time.
import { once } from "node:events";
import { connect, createServer } from "node:net";

const { ports, delayMs } = JSON.parse(process.argv[2]);

function relay(from, to) {
  from.on("data", (bytes) => setTimeout(() => to.write(bytes), delayMs));
  from.on("error", () => {}).on("close", () => setTimeout(() => to.end(), delayMs));
}

async function listenFor(port) {
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: "127.0.0.1", port, noDelay: true });
    relay(client, upstream);
    relay(upstream, client);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

process.on("disconnect", () => process.exit());
process.send(await Promise.all(ports.map(listenFor)));
