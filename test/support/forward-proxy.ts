import { createServer, request as forward } from "node:http";
import { connect } from "node:net";
import { pipeline } from "node:stream";
import { onTestFinished } from "vitest";

/** What HTTPS_PROXY names. It reaches only ports of loopback, and a silent one never answers CONNECT. */
export async function startForwardProxy({ isSilent = false } = {}) {
  const [asked, sockets] = [[], []];
  const server = createServer((request, response) => {
    const { method, url, headers } = request;
    asked.push(`${method} ${url}`);
    const { port, pathname: path } = new URL(url);
    const onward = forward({ host: "127.0.0.1", port, path, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    request.pipe(onward).on("error", () => response.destroy());
  });
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  server.on("connect", ({ url }, socket) => {
    asked.push(`CONNECT ${url}`);
    if (isSilent) return;
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(Number(url.split(":")[1]), "127.0.0.1"), socket, () => {});
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  return { asked, url: `http://127.0.0.1:${server.address().port}` };
}
