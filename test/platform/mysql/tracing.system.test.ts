import { expect, test } from "vitest";
import { run } from "../../support/apps.js";
import { envOf } from "../../support/processes.js";
import { times, useWorld } from "../../support/world.js";

const world = useWorld();

test("under OpenTelemetry, shared work is in nobody's trace, and a caller's own work is in theirs", async () => {
  const env = { ...envOf(world.urls), HOT: await world.item(10), COLD: await world.item(10) };
  const { statements, callbacks } = JSON.parse(
    await run(import.meta.dirname, [process.execPath, "traced-shop.cjs"], env),
  );
  const buyers = times(5, (index) => `buyer-${index + 1}`);
  const callers = ["lock-1", "lock-2", "tx-1", "tx-2"];

  expect(Object.keys(statements).sort()).toEqual([...callers, "nobody"].sort());
  for (const buyer of buyers) expect(statements.nobody).toContain(`paid-${buyer}`);
  for (const caller of callers) {
    expect(new Set(statements[caller].match(/(buyer|lock|tx)-\d/g))).toEqual(new Set([caller]));
  }
  // A timer of the pooled connection sends this.
  expect(statements["lock-1"] + statements["lock-2"]).not.toContain("wait_timeout = 28800");
  expect(callbacks).toEqual({
    ...Object.fromEntries(buyers.map((buyer) => [buyer, buyer])),
    writer: "nobody",
    consumer: "nobody",
  });
});
