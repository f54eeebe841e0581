import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import { createPool } from "mysql2/promise";
import { afterAll, beforeAll } from "vitest";
import { migrate } from "../../src/index.js";
import { CleanUp } from "../../src/platform/clean-up.js";
import { findCondaPrograms } from "../../src/tools/dev-servers/conda.js";
import { isSupportedMysql, startLocalMysql } from "../../src/tools/dev-servers/local-mysql.js";
import { startLocalRedis } from "../../src/tools/dev-servers/local-redis.js";
import { findProgram } from "../../src/tools/dev-servers/run-program.js";

async function programOf(name, search) {
  const onPath = await findProgram(name, search.env);
  if (onPath && (name !== "mysqld" || (await isSupportedMysql(onPath, search)))) return onPath;
  const programs = await findCondaPrograms(search);
  if (programs) return join(programs, name);
  throw new Error(`This needs ${name} on PATH, or micromamba to fetch it.`);
}

/** A migrated MySQL and a Redis whose settings a test file may change. MySQL's time zone is far from UTC. */
export function useOwnServers(mysqldFlags = "") {
  const cleanUp = new CleanUp();
  let userCount = 0;
  const own = {
    /** The URL of a new user with these grants. */
    async userWith(...grants) {
      const username = `user${++userCount}`;
      await own.sql(`create user ${username}`);
      for (const grant of grants) await own.sql(`grant ${grant} to ${username}`);
      return Object.assign(new URL(own.urls.mysql), { username }).href;
    },
  };
  beforeAll(async () => {
    const folder = await mkdtemp(join(tmpdir(), "stockgate-"));
    cleanUp.add(() => rm(folder, { recursive: true, force: true }));
    const search = { env: { ...process.env, TZ: "JST-9" }, dataDir: join(folder, "data"), report() {} };
    await mkdir(search.dataDir);
    const mysqld = join(folder, "mysqld");
    await writeFile(mysqld, `#!/bin/sh\nexec "${await programOf("mysqld", search)}" "$@" ${mysqldFlags}`, {
      mode: 0o755,
    });
    const mysql = await startLocalMysql(mysqld, search);
    cleanUp.add(mysql.stop);
    const redis = await startLocalRedis(await programOf("redis-server", search), search);
    cleanUp.add(redis.stop);
    const pool = createPool(mysql.url);
    own.urls = { mysql: mysql.url, redis: redis.url };
    own.sql = async (text, values?) => (await pool.query(text, values))[0];
    own.redis = new Redis(redis.url);
    cleanUp.add(() => Promise.all([pool.end(), own.redis.disconnect()]));
    await migrate(own.urls);
  });
  afterAll(() => cleanUp.run());
  return own;
}
