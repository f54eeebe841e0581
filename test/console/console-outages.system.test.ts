import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { freePort } from "../support/own-servers.js";
import { startServe } from "../support/processes.js";
import { order, silentLogger } from "../support/world.js";
import { useYard } from "../support/yard.js";
import { useBrowser } from "./console-page.js";

const ALL_WELL = "MySQL is up Redis is up Live";
const NO_GATEWAY = "MySQL unknown Redis unknown Gateway is silent";

const open = useBrowser();
const servers = useYard(async (yard) => {
  const [mysql, redis] = await Promise.all([yard.mysql(), yard.redis()]);
  await migrate({ mysql: mysql.url });
  return { mysql, redis, urls: { mysql: mysql.url, redis: redis.url } };
});

/** A service in a process of its own, beside a gateway that only uses the library and makes all the sales. */
async function startShop(sku, isSelling) {
  const env = { PORT: String(await freePort()) };
  const seller = await createGateway({ ...servers.urls, jobs: false, logger: silentLogger });
  await seller.items.create({ sku, stock: 100_000 });
  const giveUpAt = Date.now() + 120_000;
  let isOn = isSelling;
  const sale = (async () => {
    while (isOn && Date.now() < giveUpAt) {
      await Promise.all([seller.reserve(order(sku, 1, { waitMs: 500 })).catch(() => {}), sleep(50)]);
    }
  })();
  onTestFinished(async () => {
    isOn = false;
    await sale;
    await seller.close();
  });
  return { service: await startServe(servers.urls, env), restart: () => startServe(servers.urls, env) };
}

test.each(["idle", "selling"])("while %s, it says which server has gone, and recovers", async (mode) => {
  const { service, restart } = await startShop(mode, mode === "selling");
  const { text, textOf, card, lineIn, figureOf, soon, expectUsable } = await open(service.address);
  const sales = card("Sales per second");
  async function untilAllIsWell() {
    await text("body").toMatch(new RegExp(`${ALL_WELL}(?!.*Stale).*Sales per second (2 of )?\\d gateways won \\d`));
    await soon(async () => (await figureOf("won")) > 0).toBe(mode === "selling");
  }
  await untilAllIsWell();
  await soon(() => lineIn(sales)).toMatch(/#{10}/);

  service.child.kill("SIGSTOP");
  await text(".servers").toBe(NO_GATEWAY);
  await text(card("Items")).toContain("Stale");
  expect(await textOf(sales)).toMatch(/Stale.* won – refused –/);
  service.child.kill("SIGKILL");
  await service.ended;
  await restart();
  await untilAllIsWell();
  await soon(() => lineIn(sales)).toMatch(/# {20,}#/);

  await servers.redis.kill();
  await text(".servers").toBe("MySQL is up Redis is away Live");
  await text(sales).toContain("This process only");
  await servers.redis.start();
  await untilAllIsWell();

  await servers.mysql.kill();
  await text(".servers").toBe("MySQL takes no writes Redis is up Not selling");
  await text(card("Items")).toContain("Stale");
  await soon(() => figureOf("won")).toBe(0);
  if (mode === "selling") await expectUsable("outage");
  await servers.mysql.start();
  await untilAllIsWell();
});

test("a MySQL that is read-only is not said to be away", async () => {
  const { service } = await startShop("read-only", false);
  const { text, textOf, button } = await open(service.address, "?from=read-only");
  await text(".servers").toBe(ALL_WELL);
  onTestFinished(() => servers.mysql.sql("set global read_only = off"));
  await servers.mysql.sql("set global super_read_only = on");
  await text(".servers").toBe("MySQL takes no writes Redis is up Not selling");
  await button("Pause: read-only").click();
  await text(".outcome").toMatch(/^Not done\..*takes no writes/);
  expect(await textOf("body")).not.toContain("away");
});
