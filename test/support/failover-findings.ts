import { ConnectionPool } from "../../src/platform/mysql/connection-pool.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { readVariables } from "../../src/tools/common/server-queries.js";
import { checkFailover } from "../../src/tools/doctor/check-failover.js";

/** The remedies of the dangers that doctor's check `failover` finds. */
export async function failoverDangers(url) {
  const pool = new ConnectionPool(toDriverOptions(url), 1);
  try {
    const findings = await checkFailover(pool, await pool.one(readVariables));
    return findings.filter(({ severity }) => severity === "danger").map(({ remedy }) => remedy);
  } finally {
    await pool.close();
  }
}
