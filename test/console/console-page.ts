import { join } from "node:path";
import axe from "axe-core";
import { pino } from "pino";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
// The built server, since a browser needs the page's scripts bundled.
import { createServer } from "../../dist/http/server.js";
import { launchChromium } from "../support/programs.js";

export const DESKTOP = { width: 1360, height: 900 };
export const PHONE = { width: 390, height: 844 };
export const NARROW = { viewport: { width: 320, height: 700 } };

export async function enter(page, label, text) {
  await page.getByLabel(label).fill(text);
  await page.keyboard.press("Enter");
}

/** Serves a new gateway from this process. */
export async function serveConsole(world, { keys = {}, isStopping = () => false, ...options } = {}) {
  const gateway = await world.open(options);
  const app = await createServer({ ...keys, isStopping, gateway, logger: pino({ level: "silent" }), version: "0" });
  onTestFinished(() => app.close());
  return { app, gateway, address: await app.listen({ host: "127.0.0.1", port: 0 }) };
}

/** Returns the function that opens a console. Its test fails on a script error, a policy breach or an outside request. */
export function useBrowser() {
  let browser = null;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  return async (address, view = "", { prepare = (_page) => {}, ...settings } = {}) => {
    const page = await browser.newPage({ viewport: DESKTOP, ...settings });
    page.setDefaultTimeout(15_000);
    const [urls, faults] = [[], []];
    page.on("request", (request) => urls.push(request.url()));
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => line.text().startsWith("Failed to load resource") || faults.push(line.text()));
    onTestFinished(async () => {
      await page.close();
      expect([...faults, ...urls.filter((url) => !url.startsWith(`${address}/`))]).toEqual([]);
    });
    await prepare(page);
    await page.goto(`${address}/#/${view}`);
    return { page, urls, ...waysToLook(page) };
  };
}

/** The buttons of a row that stick out of its place for them, and so lie on its name or outside its card. */
function buttonsAstray() {
  const isAstray = (button) => {
    const [own, place] = [button, button.parentElement].map((each) => each.getBoundingClientRect());
    return own.left < place.left - 1 || own.right > place.right + 1;
  };
  return [...document.querySelectorAll(".row .buttons > button")].filter(isAstray).map((button) => button.ariaLabel);
}

function waysToLook(page) {
  const locate = (where) => (typeof where === "string" ? page.locator(where) : where);
  const soon = (read) => expect.poll(read, { interval: 50 });
  const textOf = async (where) => (await locate(where).allInnerTexts()).join(" ").replace(/\s+/g, " ").trim();
  return {
    soon,
    textOf,
    /** An `expect` of the text there, which waits. */
    text: (where) => soon(() => textOf(where)),
    figureOf: async (name) => Number.parseFloat((await textOf(`.${name} dd`)).replaceAll(",", "")),
    card: (name) => page.getByRole("region", { name, exact: true }),
    rowOf: (name) => page.locator(".row", { has: page.getByRole("link", { name, exact: true }) }),
    button: (name) => page.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name, exact: true }),
    focused: () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent),

    /** For each column of a chart's pixels, from the left: "#" where its first line is drawn, and else a space. */
    lineIn: (card) =>
      card.locator("canvas").evaluate((canvas) => {
        const { width, height } = canvas;
        const copy = new OffscreenCanvas(width, height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const { data } = copy.getImageData(0, 0, width, height);
        const isBlue = (at) => data[at + 3] > 100 && data[at + 2] - data[at] > 120;
        const isDrawn = (x) => Array.from({ length: height }).some((_, y) => isBlue((y * width + x) * 4));
        return Array.from({ length: width }, (_, x) => (isDrawn(x) ? "#" : " ")).join("");
      }),

    /** Nothing that axe-core objects to, and nothing off to the side. CONSOLE_SCREENSHOTS names a folder for a picture. */
    async expectUsable(name) {
      const folder = process.env.CONSOLE_SCREENSHOTS;
      if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
      if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
      const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
      expect(violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`)).toEqual([]);
      expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), name).toBeLessThanOrEqual(0);
      expect(await page.evaluate(buttonsAstray), name).toEqual([]);
    },
  };
}

/** Holds back the next request that matches, and then does with it what `release` is given. */
export async function holdRequest(page, method, pattern) {
  let release = null;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  let isUsed = false;
  await page.route(pattern, async (route) => {
    if (isUsed || route.request().method() !== method) return route.fallback();
    isUsed = true;
    await (await released)(route);
  });
  return release;
}

export const loseAnswer = (route) => route.fetch().then(() => route.abort());
export const refuse = (status, code, detail) => (route) => route.fulfill({ status, json: { code, detail } });
