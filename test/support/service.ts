import { pino } from "pino";
import { onTestFinished } from "vitest";
import { createServer } from "../../src/http/server.js";
import { httpClient } from "./processes.js";

/** The HTTP service in this process, for one test. */
export async function serveGateway(gateway, keys = {}) {
  const log = [];
  const logger = pino({ level: "debug" }, { write: (line) => log.push(line) });
  const app = await createServer({ gateway, logger, version: "1.2.3", ...keys });
  const address = await app.listen({ host: "127.0.0.1", port: 0 });
  onTestFinished(() => {
    // The test has no more to send, so its idle connections need not be given the usual grace.
    app.server.closeIdleConnections();
    return app.close();
  });
  return { app, address, log, ...httpClient(address) };
}
