import { launchChromium } from "../support/programs.js";

// Renews the README's picture from a rehearsal that is under way. docs/development.md has the steps.

const [address = "http://127.0.0.1:8080"] = process.argv.slice(2);
const SOLD_AT_LEAST = 450;

const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  page.setDefaultTimeout(60_000);
  await page.goto(address);
  await page.locator(".chips .active").first().click();
  await page.locator(".sold dd", { hasText: /\d/ }).waitFor();
  const sold = async () => Number((await page.locator(".sold dd").innerText()).replaceAll(",", ""));
  for (let seconds = 0; seconds < 60 && (await sold()) < SOLD_AT_LEAST; seconds++) await page.waitForTimeout(1000);
  await page.screenshot({ path: "docs/console.png", fullPage: true });
} finally {
  await browser.close();
}
