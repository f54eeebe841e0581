// Holds on a full database that has outgrown its buffer pool. That needs a MySQL of the benchmark's own.
import { openServerYard } from "../support/own-servers.js";
import { createScratchDatabase } from "../support/scratch-database.js";
import { storeHistory } from "./history.js";
import { holds } from "./library.js";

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

/** Returns each build's figures. `describe` is shown the server as it is for the measurement. */
export async function holdsWithStored({ redis }, builds, count, load, describe) {
  const yard = await openServerYard();
  try {
    const server = await yard.mysql(FOR_FILLING);
    await server.sql("grant all on *.* to shop; alter instance disable innodb redo_log");
    const databases = [];
    for (const build of builds) {
      databases.push({ ...(await createScratchDatabase({ mysql: server.url, redis })), build });
      yard.onClose(databases.at(-1).drop);
    }
    const startedAt = performance.now();
    await Promise.all(databases.map((database) => storeHistory(database, count)));
    await server.sql("alter instance enable innodb redo_log");
    await server.restart(MYSQL_DEFAULTS);
    console.error(`Filled the tables in ${Math.round((performance.now() - startedAt) / 1000)} s.`);
    await describe(databases[0]);
    const figures = [];
    for (const database of databases) figures.push(await holds(database, load));
    return figures;
  } finally {
    await yard.close();
  }
}
