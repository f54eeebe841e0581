import { chmod, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { composeContainers } from "../../src/tools/dev-servers/compose.js";
import { findServers } from "../../src/tools/dev-servers/find-servers.js";
import { startDev } from "../support/dev.js";
import { envOf, scratchFolder } from "../support/processes.js";
import { emptyDatabase } from "../support/world.js";

test("dev uses the servers that it is given, shows no URL or key, and leaves them running", async () => {
  const database = await emptyDatabase();
  const dev = await startDev(await scratchFolder(), {
    ...envOf(database.urls),
    STOCKGATE_API_KEY: "shop-secret-of-dev",
  });
  expect(await dev.buy()).toMatchObject({ status: "confirmed" });
  dev.child.kill("SIGINT");
  const { code, stdout } = await dev.ended;
  expect(code).toBe(0);
  expect(stdout).not.toMatch(/shop-secret|mysql:\/\//);
  expect(await database.sql("select status from sg_reservations")).toEqual([{ status: "confirmed" }]);
  expect(await database.redis.ping()).toBe("PONG");
});

describe("finding servers", () => {
  /** A PATH with only these shell scripts, each of which logs how it was called. */
  async function searchWith(scripts, env = {}) {
    const folder = await scratchFolder();
    const log = join(folder, "calls");
    for (const [name, body] of Object.entries(scripts)) {
      await writeFile(join(folder, name), `#!/bin/sh\necho ${name} "$@" >> "${log}"\n${body}\n`);
      await chmod(join(folder, name), 0o755);
    }
    const search = {
      env: { PATH: folder, XDG_CACHE_HOME: folder, ...env },
      dataDir: join(folder, "data"),
      report() {},
    };
    const calls = async () =>
      (await readFile(log, "utf8"))
        .replaceAll(/ --(file|prefix) \S+/g, "")
        .trim()
        .split("\n");
    return { find: () => findServers(search, composeContainers(search)), calls };
  }

  test("with no way open, one message lists them all, and MariaDB is no MySQL", async () => {
    const { find } = await searchWith({ mysqld: "echo 'mysqld Ver 10.11.6-MariaDB'", docker: "exit 1" });
    await expect(find()).rejects.toThrow(/No MySQL server.*MYSQL_URL.*on PATH.*Docker.*micromamba/s);
  });

  test("a Docker engine comes before conda, and only what was started is stopped", async () => {
    const docker = `case "$*" in *ps*redis) echo running-id;; *" port "*) echo 127.0.0.1:1;; esac`;
    const { find, calls } = await searchWith({ docker, micromamba: "exit 1" });
    const servers = await find();
    await servers.stop();
    expect(servers.mysql.url).toBe("mysql://stockgate:stockgate@127.0.0.1:1/stockgate");
    expect((await calls()).filter((call) => / up | stop |mamba/.test(call))).toEqual([
      "docker compose up --detach --wait mysql",
      "docker compose up --detach --wait redis",
      "docker compose stop mysql",
    ]);
  });

  test("conda is asked for conda-forge's builds alone, and a failed install is reported and tried again", async () => {
    const { find, calls } = await searchWith({ conda: "echo 'no network' >&2; exit 1" }, { MYSQL_URL: "given" });
    for (const _attempt of [1, 2]) await expect(find()).rejects.toThrow("conda failed: no network");
    const install = "conda create --yes --override-channels --channel conda-forge mysql-server=8.4 redis-server";
    expect(await calls()).toEqual([install, install]);
  });
});
