import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { exampleIn } from "../../support/docs.js";
import { ROOT, scratchFolder, startServe } from "../../support/processes.js";
import { order, useWorld } from "../../support/world.js";

const world = useWorld();

test("under the manual's SDK, serve exports a sampled sale and its round before it exits, and no other sale", async () => {
  const [folder, sku] = [await scratchFolder(), await world.item(5)];
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "tracing.mjs"), exampleIn("docs/monitoring.md", "js"));
  const service = await startServe(world.urls, { NODE_OPTIONS: `--import ${join(folder, "tracing.mjs")}` });
  const [sampled, dropped] = ["ab".repeat(16), "ef".repeat(16)];
  for (const [traceId, flags] of Object.entries({ [sampled]: "01", [dropped]: "00" })) {
    const traceparent = `00-${traceId}-${"cd".repeat(8)}-${flags}`;
    expect(await service.reserve(order(sku, traceId), { traceparent })).toMatchObject({ status: 201 });
  }
  service.child.kill("SIGTERM");
  const { code, stdout } = await service.ended;
  expect([code, stdout.match(/stockgate\.(reserve|round)\b/g)]).toEqual([0, ["stockgate.round", "stockgate.reserve"]]);
  expect(stdout).toContain(sampled);
  expect(stdout).not.toContain(dropped);
});
