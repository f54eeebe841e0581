import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { onTestFinished } from "vitest";

export const newSecret = () => `whsec_${randomBytes(32).toString("base64")}`;

/** A webhook's endpoint on loopback. `answer` gives a status, or nothing if it deals with the response itself. */
export async function startReceiver(answer = (_event, _response) => 204, tls?) {
  const secret = newSecret();
  const receiver = { secret, answer, url: "", requests: [], accepted: [] };
  const server = tls ? createSecureServer(tls) : createServer();
  server.on("request", async (request, response) => {
    const [body, { headers, url }] = [await text(request), request];
    const event = new Webhook(secret).verify(body, headers);
    receiver.requests.push({ event, body, headers, url, at: performance.now() });
    const status = await receiver.answer(event, response);
    if (!status) return;
    if (status < 300) receiver.accepted.push(event);
    response.writeHead(status).end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  receiver.url = `${tls ? "https" : "http"}://127.0.0.1:${server.address().port}/hook`;
  return receiver;
}
