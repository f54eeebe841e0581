import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CleanUp } from "../../platform/clean-up.js";
import { findCondaPrograms } from "./conda.js";
import { isSupportedMysql, startLocalMysql } from "./local-mysql.js";
import { startLocalRedis } from "./local-redis.js";
import { lockFolder, STALE_LOCK_MS } from "./lock-folder.js";
import { findProgram } from "./run-program.js";
import type { Containers, DevServer, Search, ServerKind } from "./server.js";

const KINDS = {
  mysql: { title: "MySQL", variable: "MYSQL_URL", programs: ["mysqld"], start: startLocalMysql },
  redis: { title: "Redis", variable: "REDIS_URL", programs: ["redis-server", "valkey-server"], start: startLocalRedis },
} as const;

const WAYS = `Any one of these will do:
  - set MYSQL_URL and REDIS_URL to servers that are running
  - put mysqld (MySQL 8 or later, not MariaDB) and redis-server or valkey-server on PATH
  - start a Docker engine, with its compose plugin
  - install micromamba, mamba or conda, and both servers are fetched from conda-forge`;

export type DevServers = Record<ServerKind, DevServer> & { stop(): Promise<void> };

export async function findOnPath(kind: ServerKind, search: Search): Promise<string | null> {
  for (const name of KINDS[kind].programs) {
    const program = await findProgram(name, search.env);
    if (program && (kind !== "mysql" || (await isSupportedMysql(program, search)))) return program;
  }
  return null;
}

export async function findInConda(kind: ServerKind, search: Search): Promise<string | null> {
  const folder = await findCondaPrograms(search);
  return folder && join(folder, KINDS[kind].programs[0]);
}

/** Finds each server by the first way that works, in the order of `WAYS`. `stop` ends only what was started here. */
export async function findServers(search: Search, containers: Containers): Promise<DevServers> {
  const cleanUp = new CleanUp();
  let dataDirClaimed = false;

  async function startLocal(kind: ServerKind, program: string, source: string): Promise<DevServer> {
    if (!dataDirClaimed) cleanUp.add(await claimDataDir(search));
    dataDirClaimed = true;
    return { ...(await KINDS[kind].start(program, search)), source, ours: true };
  }

  async function find(kind: ServerKind): Promise<DevServer> {
    const { title, variable } = KINDS[kind];
    const url = search.env[variable];
    if (url) return { url, source: variable, ours: false, stop: async () => {} };

    const onPath = await findOnPath(kind, search);
    if (onPath) return startLocal(kind, onPath, onPath);
    if (await containers.isAvailable()) return containers.start(kind);
    const fromConda = await findInConda(kind, search);
    if (fromConda) return startLocal(kind, fromConda, "conda-forge");
    throw new Error(`No ${title} server was found. ${WAYS}`);
  }

  try {
    const mysql = await find("mysql");
    cleanUp.add(mysql.stop);
    const redis = await find("redis");
    cleanUp.add(redis.stop);
    return { mysql, redis, stop: () => cleanUp.run() };
  } catch (error) {
    await cleanUp.run();
    throw error;
  }
}

async function claimDataDir({ dataDir, signal }: Search): Promise<() => Promise<void>> {
  const unlock = await lockFolder(dataDir, STALE_LOCK_MS + 2000, signal);
  if (!unlock) throw new Error(`Another \`stockgate dev\` is using ${dataDir}. Stop it, or choose another --data-dir.`);
  // Keeps the database out of the user's repository. A folder that has its own rules keeps them.
  await writeFile(join(dataDir, ".gitignore"), "*\n", { flag: "wx" }).catch(() => {});
  return unlock;
}
