import { groupBy } from "../../ledger/group-by.js";
import { checkRedisTarget } from "../../platform/redis/target.js";
import { type Diagnosis, diagnose } from "../../tools/doctor/doctor.js";
import { redisUrl } from "../settings.js";
import { printable, printJson } from "../terminal.js";
import { withPool } from "../with-pool.js";

export async function runDoctor({ json }: { json?: boolean }): Promise<void> {
  const redis = redisUrl() ?? null;
  if (redis !== null) checkRedisTarget(redis);
  const diagnosis = await withPool((pool) => diagnose(pool, redis));
  if (json) printJson(diagnosis);
  else for (const line of describe(diagnosis)) console.log(printable(line));
  if (!diagnosis.ok) process.exitCode = 1;
}

function* describe({ ok, findings, passed, unchecked }: Diagnosis): Generator<string> {
  for (const { severity, check, message, remedy } of findings) {
    yield* [`${severity.toUpperCase()} ${check}: ${message}`, `  Fix: ${remedy}`, ""];
  }
  for (const [reason, checks] of groupBy(unchecked, (each) => each.reason)) {
    yield* [`NOT CHECKED ${checks.map(({ check }) => check).join(", ")}`, `  ${reason}`, ""];
  }
  if (passed.length > 0) yield `Passed: ${passed.join(", ")}`;
  if (!ok) yield "Do not sell on this set-up until each DANGER is fixed.";
  else yield `Nothing ${unchecked.length > 0 ? "that was checked " : ""}endangers a sale.`;
}
