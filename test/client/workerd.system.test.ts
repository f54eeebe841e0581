import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { buildSync } from "esbuild";
import getPort from "get-port";
import { expect, test } from "vitest";
import { examplesIn } from "../support/docs.js";
import { httpClient, ROOT, scratchFolder, start } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { serveGateway } from "../support/service.js";
import { order, tally, together, useWorld } from "../support/world.js";

const world = useWorld();
const { default: WORKERD, compatibilityDate } = createRequire(import.meta.url)("workerd");
const KEY = "shop-secret";

/** Runs the manual's edge function, which can reach only this machine. */
async function startEdge(url, flags) {
  const [folder, port] = [await scratchFolder(), await getPort()];
  const contents = examplesIn("docs/http.md", "js").find((code) => code.includes("export default"));
  buildSync({ stdin: { contents, resolveDir: ROOT }, bundle: true, format: "esm", outfile: join(folder, "edge.js") });
  writeFileSync(
    join(folder, "config.capnp"),
    `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [
        (name = "internet", network = (allow = ["local"])),
        (name = "edge", worker = (
          modules = [(name = "edge.js", esModule = embed "edge.js")],
          bindings = [(name = "STOCKGATE_URL", text = "${url}"), (name = "STOCKGATE_API_KEY", text = "${KEY}")],
          ${flags},
        )),
      ],
      sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "edge")],
    );`,
  );
  const workerd = start(WORKERD, ["serve", "--control-fd=1", join(folder, "config.capnp")]);
  await workerd.waitFor(/"listen"/);
  const { request } = httpClient(`http://127.0.0.1:${port}`);
  return { ...workerd, buy: async (input) => (await request("POST", "/", input)).body };
}

test.each([
  ["without Node's globals", 'compatibilityDate = "2024-01-01"'],
  ["with Node's globals", 'compatibilityDate = "2025-10-01", compatibilityFlags = ["nodejs_compat"]'],
  ["of today", `compatibilityDate = "${compatibilityDate}"`],
])("in a workerd %s, requests share a client but no batch, and a lost reply sells once", async (_, flags) => {
  const proxy = await startProxy((await serveGateway(world.gateway, { apiKey: KEY })).address);
  const edge = await startEdge(proxy.url, flags);
  const sku = await world.item(31);
  const cut = proxy.cutAfter(/"reserve"/);
  expect(await edge.buy(order(sku, "first"))).toMatchObject({ ok: true, replayed: true });
  await cut;

  proxy.forget();
  const results = await together(40, (user) => edge.buy(order(sku, user)));
  expect([tally(results), proxy.count(/POST \/v1\/batch/)]).toEqual([{ won: 30, sold_out: 10 }, 40]);
  await world.expectBooks(sku, { held: 31 });
});
