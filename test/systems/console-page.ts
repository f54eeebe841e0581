import { pino } from "pino";
import { expect, onTestFinished } from "vitest";
// The built server, since a browser needs the page's scripts compiled.
import { createServer } from "../../dist/http/server.js";

/** Serves a new gateway and opens its console. The test fails on a script error, a policy breach or an outside request. */
export async function openConsole(browser, world, keys = {}) {
  const gateway = await world.open();
  const app = await createServer({ ...keys, gateway, logger: pino({ level: "silent" }), version: "0" });
  onTestFinished(() => app.close());
  const address = await app.listen({ host: "127.0.0.1", port: 0 });
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  page.setDefaultTimeout(10_000);
  const [urls, faults] = [[], []];
  page.on("request", (request) => urls.push(request.url()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().startsWith("Failed to load resource") || faults.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    expect([...faults, ...urls.filter((url) => !url.startsWith(`${address}/`))]).toEqual([]);
  });
  await page.goto(`${address}/console`);

  const textOf = (selector) => page.locator(selector).innerText();
  const figureOf = async (selector) => Number.parseFloat((await textOf(selector)).replaceAll(",", ""));
  const rowOf = (sku) => page.locator("#items tr", { hasText: sku });
  return { page, app, address, gateway, urls, textOf, figureOf, rowOf };
}
