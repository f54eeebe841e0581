import { expect, onTestFinished } from "vitest";
import { order, together } from "./world.js";

/** Buyers who keep every gateway busy with the item. `stop` resolves with their results. */
export function startRush(gateways, sku, { callers = 8, buy = (gateway, request) => gateway.reserve(request) } = {}) {
  const results = [];
  let [users, isOn] = [0, true];
  const buying = together(callers * gateways.length, async (caller) => {
    const gateway = () => gateways[caller % gateways.length];
    while (isOn) results.push(await buy(gateway(), order(sku, `rush-${users++}`)));
  });
  const stop = async () => {
    isOn = false;
    await buying;
    return results;
  };
  onTestFinished(() => stop().catch(() => {}));
  return { results, stop };
}

const forwardedBy = (gateway) => gateway.stats().forwardedCalls;

/** Waits until one gateway owns the item and all the others send it calls. */
export async function untilOwned(gateways, sku) {
  const before = gateways.map(forwardedBy);
  const owners = () => gateways.filter((gateway) => gateway.stats().ownedSkus.includes(sku));
  const isServed = (gateway, index) => gateway === owners()[0] || forwardedBy(gateway) > before[index] + 20;
  await expect.poll(() => owners().length === 1 && gateways.every(isServed)).toBe(true);
  return owners()[0];
}
