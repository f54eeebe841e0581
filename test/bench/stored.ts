// Holds on a full database that has outgrown its buffer pool. That needs a MySQL of the benchmark's own.
import assert from "node:assert/strict";
import { openServerYard } from "../support/own-servers.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { storeHistory } from "./history.js";
import { holds, withGateway } from "./library.js";

const FOR_FILLING = [
  "--innodb-buffer-pool-size=1G",
  "--sort-buffer-size=128M",
  "--skip-log-bin",
  "--innodb-doublewrite=OFF",
];
const MYSQL_DEFAULTS = [
  "--innodb-buffer-pool-size=128M",
  "--sort-buffer-size=256K",
  "--log-bin=binlog",
  "--innodb-doublewrite=ON",
];

const auditSeconds = (database) =>
  withGateway(database, { jobs: false, redis: null }, async ({ items }) => {
    const startedAt = performance.now();
    assert.deepEqual(await items.audit("past"), { ok: true, problems: [] });
    return (performance.now() - startedAt) / 1000;
  });

/** Returns each build's figures, and the first's time for an audit of a tenth and of all. `describe` is shown the server as it is for the measurement. */
export async function holdsWithStored({ redis }, builds, count, load, describe) {
  const yard = await openServerYard();
  try {
    const server = await yard.mysql(FOR_FILLING);
    await server.sql("grant all on *.* to shop; alter instance disable innodb redo_log");
    const databases = [];
    for (const build of [builds[0], ...builds]) {
      databases.push({ ...(await createScratchDatabase({ mysql: server.url, redis })), build });
      yard.onClose(databases.at(-1).drop);
    }
    const startedAt = performance.now();
    await Promise.all(databases.map((database, at) => storeHistory(database, at === 0 ? count / 10 : count)));
    await server.sql("alter instance enable innodb redo_log");
    await server.restart(MYSQL_DEFAULTS);
    console.error(`Filled the tables in ${Math.round((performance.now() - startedAt) / 1000)} s.`);
    await describe(databases[0]);
    const [audits, pair] = [[await auditSeconds(databases[0]), await auditSeconds(databases[1])], []];
    for (const database of databases.slice(1)) pair.push(await holds(database, load));
    return { audits, pair };
  } finally {
    await yard.close();
  }
}
