import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import getPort from "get-port";
import { createGateway } from "../../gateway/create-gateway.js";
import { migrate } from "../../gateway/migrate.js";
import { composeContainers } from "../../tools/dev-servers/compose.js";
import { type DevServers, findServers } from "../../tools/dev-servers/find-servers.js";
import type { DevServer, Search } from "../../tools/dev-servers/server.js";
import { createLogger, type ListenSettings, listenSettings, mysqlUrl, redisUrl, webhookSettings } from "../settings.js";
import { untilStopped } from "../until-stopped.js";
import { listen } from "./serve.js";

const SAMPLE = { sku: "sample-ticket", stock: 1000 };
const PREFERRED_PORTS = { mysql: 13306, redis: 16379 };
const PREFERRED_PUBLIC_PORT = 18080;

export function dev({ dataDir }: { dataDir: string }): Promise<void> {
  const settings = listenSettings({ needsKeys: false });
  const webhooks = webhookSettings();
  const logger = createLogger("warn");
  return untilStopped(async (cleanUp, signal) => {
    const search: Search = {
      env: process.env,
      dataDir: resolve(dataDir),
      ports: PREFERRED_PORTS,
      report: console.log,
      signal,
    };
    const servers = await findServers(search, composeContainers(search));
    cleanUp.add(servers.stop);

    const { mysql, redis } = servers;
    // The TLS variables are for the servers that the user has named.
    const options = { mysql: mysql.ours ? mysql.url : mysqlUrl(), redis: redis.ours ? redis.url : redisUrl(), logger };
    await migrate(options);
    const gateway = await createGateway({ ...options, webhooks });
    cleanUp.add(() => gateway.close());
    // On later starts this answers item_exists, and the earlier sales stand.
    await gateway.items.create(SAMPLE);

    const publicPort =
      settings.publicPort ?? (await getPort({ host: settings.publicHost, port: PREFERRED_PUBLIC_PORT }));
    console.log(welcome(await listen(gateway, { ...settings, publicPort }, logger, cleanUp), servers, settings));
    cleanUp.add(() => console.log("Stopping..."));
  });
}

function welcome(
  { address, publicAddress }: Awaited<ReturnType<typeof listen>>,
  { mysql, redis }: DevServers,
  { apiKey, adminKey, keys }: ListenSettings,
): string {
  const keyVariable = apiKey ? "STOCKGATE_API_KEY" : adminKey && "STOCKGATE_ADMIN_KEY";
  const authorization = keyVariable
    ? ` -H "Authorization: Bearer $${keyVariable}"`
    : keys?.length
      ? ' -H "Authorization: Bearer <key>"'
      : "";
  const body = JSON.stringify({ userId: 42, lines: [{ sku: SAMPLE.sku, quantity: 1 }], confirm: true });
  const describe = (variable: string, { ours, url, source }: DevServer): string =>
    ours ? `${variable}=${url}  # from ${source}` : `${variable} is as you set it`;
  return `
Stockgate is serving at ${address}
Watch it live at ${address}/console
Buyers in a queue wait at ${publicAddress}/wait/{token}

  ${describe("MYSQL_URL", mysql)}
  ${describe("REDIS_URL", redis)}

Buy a ticket. Sending this again replays the sale; a new key buys another:

  curl ${address}/v1/reservations${authorization} -H 'Content-Type: application/json' -H 'Idempotency-Key: ${randomUUID().slice(0, 8)}' -d '${body}'

See what is left:

  curl ${address}/v1/items/${SAMPLE.sku}${authorization}

Ctrl-C stops all that was started. The data stays.`;
}
