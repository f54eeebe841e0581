import { chromium } from "playwright-core";
import which from "which";

const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** A missing program fails the test: a skipped one would prove nothing. */
export function findProgram(...names) {
  const path = names.map((name) => which.sync(name, { nothrow: true })).find(Boolean);
  if (!path) throw new Error(`This test needs ${names.join(" or ")} on PATH. .ci/run shows how to install it.`);
  return path;
}

export const launchChromium = () =>
  chromium.launch({ executablePath: findProgram("chromium", "chromium-browser"), args: QUIET });
