import { onTestFinished } from "vitest";
import { openProxy } from "./tcp-proxy.js";

export { signal } from "./tcp-proxy.js";

/** A proxy that is closed with the test. */
export async function startProxy(targetUrl) {
  const proxy = await openProxy(targetUrl);
  onTestFinished(proxy.close);
  return proxy;
}
