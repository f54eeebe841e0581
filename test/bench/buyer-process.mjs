// A gateway and its share of the callers. It starts on its parent's word, and reports its figures.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createGateway } from "../../dist/index.js";
import { measure, userOf } from "./measure.mjs";

const { urls, sku, load, firstUser } = JSON.parse(process.env.BENCH_TASK);
const gateway = await createGateway(urls);
process.send("ready");
await once(process, "message");
const figures = await measure(async (index) => {
  const lines = [{ sku, quantity: 1 }];
  const result = await gateway.reserve({ userId: userOf(firstUser + index), idempotencyKey: randomUUID(), lines });
  if (!result.ok) throw new Error(result.message);
}, load);
await gateway.close();
process.send({ ...figures, peakMegabytes: process.resourceUsage().maxRSS / 1024 }, () => process.disconnect());
