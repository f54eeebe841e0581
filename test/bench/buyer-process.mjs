// A gateway and its share of the callers. It starts on its parent's word, and reports its figures.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { measure, userOf } from "./measure.mjs";

/** So that one turn's holds do not lapse in the next. */
const HOLD_MS = 86_400_000;

const { build, urls, sku, load, firstUser } = JSON.parse(process.env.BENCH_TASK);
const { createGateway } = await import(`${build}/dist/index.js`);
const gateway = await createGateway(urls);
process.send("ready");
await once(process, "message");
const figures = await measure(async (index) => {
  const lines = [{ sku, quantity: 1 }];
  const order = { userId: userOf(firstUser + index), idempotencyKey: randomUUID(), lines, holdMs: HOLD_MS };
  const result = await gateway.reserve(order);
  if (!result.ok) throw new Error(result.message);
}, load);
await gateway.close();
process.send({ ...figures, peakMegabytes: process.resourceUsage().maxRSS / 1024 }, () => process.disconnect());
