import { once } from "node:events";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort, { portNumbers } from "get-port";
import { Redis } from "ioredis";
import { createConnection } from "mysql2/promise";
import { CleanUp } from "../../src/platform/clean-up.js";
import { findInConda, findOnPath } from "../../src/tools/dev-servers/find-servers.js";
import { runProgram } from "../../src/tools/dev-servers/run-program.js";
import { startProcess } from "../../src/tools/dev-servers/server-process.js";

const HOST = "127.0.0.1";
const MYSQLD_FIRST = ["--no-defaults", ...(process.getuid?.() === 0 ? ["--user=root"] : [])];

/** Below the ports that the kernel gives to clients, so that none takes a server's port while it is down. */
export const freePort = () => getPort({ host: HOST, port: portNumbers(20_000 + (process.pid % 100) * 100, 32_000) });

/** A folder of throwaway servers on loopback, which may be killed and frozen. `close` ends them all. */
export async function openServerYard() {
  const folder = await mkdtemp(join(tmpdir(), "stockgate-"));
  const search = { env: process.env, dataDir: folder, report: console.log };
  const cleanUp = new CleanUp();
  cleanUp.add(() => rm(folder, { recursive: true, force: true }));
  let blankData = null;

  async function programOf(kind) {
    const program = (await findOnPath(kind, search)) ?? (await findInConda(kind, search));
    if (program) return program;
    throw new Error("This needs mysqld and redis-server (or valkey-server) on PATH, or micromamba to fetch them.");
  }

  async function run(program, args, port, ping) {
    let running = null;
    const server = {
      port,
      async start() {
        running = await startProcess({ program, args, logFile: join(folder, `${port}.log`), ping }, search);
      },
      async kill() {
        running.child.kill("SIGKILL");
        await running.stop();
      },
      /** Stops it cleanly, and starts it with these arguments too. */
      async restart(more) {
        await running.stop();
        args.push(...more);
        await server.start();
      },
      freeze: () => running.child.kill("SIGSTOP"),
      thaw: () => running.child.kill("SIGCONT"),
    };
    await server.start();
    cleanUp.add(server.kill);
    return server;
  }

  /** With MySQL's own durability, and an empty database `shop`. `sql` runs as root. With `copyOf`, a server's disk snapshot. */
  async function mysql(more = [], { copyOf = null } = {}) {
    const [program, port] = await Promise.all([programOf("mysql"), freePort()]);
    const blank = join(folder, "blank");
    const small = "--innodb-redo-log-capacity=64M";
    blankData ??= runProgram(program, [...MYSQLD_FIRST, small, "--initialize-insecure", `--datadir=${blank}`], search);
    await blankData;
    // A killed server's port may be given out again.
    const data = await mkdtemp(join(folder, `${port}-`));
    // Each server makes its own id, unless it is a copy.
    const leftOut = copyOf ? /\.(sock|lock|pid)$/ : /auto\.cnf$/;
    copyOf?.freeze();
    await cp(copyOf?.data ?? blank, data, { recursive: true, filter: (path) => !leftOut.test(path) }).finally(
      copyOf?.thaw,
    );
    async function sql(text, values?) {
      const options = { socketPath: join(data, "mysql.sock"), user: "root", multipleStatements: true };
      const connection = await createConnection(options);
      connection.on("error", () => {});
      return (await connection.query(text, values).finally(() => connection.destroy()))[0];
    }
    const where = [`--datadir=${data}`, `--bind-address=${HOST}`, `--port=${port}`, "--socket=mysql.sock"];
    const args = [...MYSQLD_FIRST, ...where, "--mysqlx=OFF", "--secure-file-priv=NULL", "--max-connections=1000"];
    const server = await run(program, [...args, `--server-id=${port}`, ...more], port, () => sql("select 1"));
    if (!copyOf)
      await sql(`set sql_log_bin = 0; create database shop; create user shop identified by 'secret';
      grant select, insert, update, delete, create, alter, drop, index, references on shop.* to shop`);
    return { ...server, sql, data, url: `mysql://shop:secret@${HOST}:${port}/shop` };
  }

  /** `lines` are of its configuration file. `client` is connected with `login`. */
  async function redis(lines = [], { login = {}, sentinel = false } = {}) {
    const [program, port] = await Promise.all([programOf("redis"), freePort()]);
    const dir = await mkdtemp(join(folder, `${port}-`));
    const ports = login.tls ? ["port 0", `tls-port ${port}`] : [`port ${port}`];
    const all = [`bind ${HOST}`, ...ports, `dir "${dir}"`, ...(sentinel ? [] : ['save ""']), ...lines];
    await writeFile(join(dir, "redis.conf"), all.join("\n"));
    const ping = async () => {
      const socket = connect(port, HOST);
      await once(socket, "connect").finally(() => socket.destroy());
    };
    const server = await run(program, [join(dir, "redis.conf"), ...(sentinel ? ["--sentinel"] : [])], port, ping);
    const client = new Redis({ host: HOST, port, retryStrategy: () => 20, maxRetriesPerRequest: null, ...login });
    client.on("error", () => {});
    cleanUp.add(() => client.disconnect());
    return { ...server, client, dir, address: `${HOST}:${port}`, url: `redis://${HOST}:${port}` };
  }

  return { folder, mysql, redis, onClose: (step) => cleanUp.add(step), close: () => cleanUp.run() };
}
