import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import getPort from "get-port";
import { createConnection } from "mysql2/promise";
import { runProgram } from "./run-program.js";
import type { DevServer, Search } from "./server.js";
import { startProcess } from "./server-process.js";

const HOST = "127.0.0.1";
const DATABASE = "stockgate";

/** MariaDB installs a `mysqld` too, and locks differently. */
export async function isSupportedMysql(mysqld: string, search: Search): Promise<boolean> {
  const banner = await runProgram(mysqld, ["--no-defaults", "--version"], search).catch(() => "");
  return !/mariadb/i.test(banner) && Number(/Ver (\d+)\./.exec(banner)?.[1]) >= 8;
}

/** Durability is left at MySQL's defaults: binary log on, and both logs synced at each commit. */
export async function startLocalMysql(mysqld: string, search: Search): Promise<Pick<DevServer, "url" | "stop">> {
  const dataDir = join(search.dataDir, "mysql");
  const common = ["--no-defaults", ...(process.getuid?.() === 0 ? ["--user=root"] : [])];
  if (!existsSync(dataDir)) {
    search.report("Creating a MySQL data folder...");
    // Renamed only when whole, so that an interrupted first start leaves nothing to trip over.
    const draft = `${dataDir}.draft`;
    await rm(draft, { recursive: true, force: true });
    await runProgram(mysqld, [...common, "--initialize-insecure", `--datadir=${draft}`], search);
    await rename(draft, dataDir);
  }

  const port = await getPort({ host: HOST, port: search.ports?.mysql });
  const ping = async (): Promise<void> => {
    const connection = await createConnection({ host: HOST, port, user: "root" });
    await connection.query(`create database if not exists ${DATABASE}`).finally(() => connection.end());
  };
  const args = [
    ...common,
    `--datadir=${dataDir}`,
    `--bind-address=${HOST}`,
    `--port=${port}`,
    // Relative to the data folder, since a socket's full path is limited to about 100 bytes.
    "--socket=mysql.sock",
    "--mysqlx=OFF",
    "--secure-file-priv=NULL",
    "--max-connections=1000",
  ];
  const { stop } = await startProcess({ program: mysqld, args, logFile: `${dataDir}.log`, ping }, search);
  return { url: `mysql://root@${HOST}:${port}/${DATABASE}`, stop };
}
