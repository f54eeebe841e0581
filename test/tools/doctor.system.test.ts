import { once } from "node:events";
import { connect, createServer } from "node:net";
import getPort from "get-port";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { GATEWAY_CONNECTIONS } from "../../src/tools/doctor/check-settings.js";
import { diagnose } from "../../src/tools/doctor/doctor.js";
import { readPage } from "../support/docs.js";
import { envOf, runCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { order, silentLogger, together } from "../support/world.js";
import { useOwnServers } from "./diagnosed-servers.js";
import { inTransaction, poolOn } from "./shop.js";

const own = useOwnServers();

function examine(changes = {}) {
  const { mysql, redis } = { ...own.urls, ...changes };
  return diagnose(poolOn(mysql), redis);
}
const summaryOf = ({ findings }) => findings.map(({ severity, check }) => `${severity} ${check}`).join(", ");
const found = async (changes?) => summaryOf(await examine(changes));
const reasonsOf = ({ unchecked }) => Object.fromEntries(unchecked.map(({ check, reason }) => [check, reason]));
const edited = (url, changes) => Object.assign(new URL(url), changes).href;

async function setGlobals(settings) {
  for (const [name, value] of Object.entries(settings)) {
    const [{ before }] = await own.sql(`select @@global.${name} as \`before\``);
    await own.sql(`set global ${name} = ?`, [value]);
    onTestFinished(() => own.sql(`set global ${name} = ?`, [before]));
  }
}

/** Passes a server's replies on with one text changed for another of the same length. */
async function disguised(url, pattern, replacement) {
  const relay = createServer((client) => {
    const server = connect(Number(new URL(url).port), "127.0.0.1");
    client
      .pipe(server)
      .on("data", (bytes) => client.write(bytes.toString("latin1").replace(pattern, replacement), "latin1"));
    for (const socket of [client, server]) socket.on("error", () => {});
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  return edited(url, { port: relay.address().port });
}

test("a sound set-up passes every check, and the manual has each of them", async () => {
  const { code, stdout } = await runCli(["doctor", "--json"], envOf(own.urls));
  const diagnosis = JSON.parse(stdout);
  expect({ code, ...diagnosis }).toMatchObject({ code: 0, ok: true, findings: [], unchecked: [] });
  expect(diagnosis.passed).toContain("blocking");
  for (const check of diagnosis.passed) expect(readPage("docs/troubleshooting.md")).toContain(`| \`${check}\` |`);
  expect(readPage("docs/running.md")).toContain(`up to ${GATEWAY_CONNECTIONS} connections`);
});

test.each([
  [{ innodb_flush_log_at_trx_commit: 2 }, "danger durability"],
  [{ innodb_flush_log_at_trx_commit: 0 }, "danger durability"],
  [{ sync_binlog: 0 }, "danger durability"],
  [{ max_allowed_packet: 1024 * 1024 }, "danger packet_size"],
  [{ max_allowed_packet: 4 * 1024 * 1024 }, ""],
  [{ read_only: 1 }, "danger read_only"],
  [{ binlog_format: "STATEMENT" }, "danger isolation"],
  [{ transaction_isolation: "READ-UNCOMMITTED" }, "advice isolation"],
  [{ transaction_isolation: "SERIALIZABLE" }, "advice isolation"],
  [{ transaction_isolation: "READ-COMMITTED" }, ""],
  [{ default_storage_engine: "MyISAM" }, "advice innodb"],
  [{ max_execution_time: 2000 }, "advice timeouts"],
  [{ max_execution_time: 2000, innodb_lock_wait_timeout: 1 }, ""],
  [{ innodb_deadlock_detect: 0 }, "advice timeouts"],
  [{ innodb_deadlock_detect: 0, innodb_lock_wait_timeout: 2 }, ""],
  [{ max_connections: GATEWAY_CONNECTIONS }, "advice connections"],
  [{ max_user_connections: 10 }, "advice connections"],
])("%o: %s", async (settings, expected) => {
  await setGlobals(settings);
  expect(await found()).toBe(expected);
});

test("advice alone exits 0 and a danger 1, each with its remedy", async () => {
  await own.redis.config("SET", "maxmemory-policy", "allkeys-lru");
  onTestFinished(() => own.redis.config("SET", "maxmemory-policy", "noeviction"));
  const advised = await runCli(["doctor"], envOf(own.urls));
  expect(advised).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^ADVICE redis_eviction: .*\n {2}Fix: .*noeviction/),
  });

  await setGlobals({ innodb_flush_log_at_trx_commit: 2 });
  const { code, stdout } = await runCli(["doctor"], envOf(own.urls));
  expect(code).toBe(1);
  await own.sql(/DANGER durability: .*\n {2}Fix: (.*)/.exec(stdout)[1]);
  expect(await found()).toBe("advice redis_eviction");
});

test("a gateway warns once at its start if commits are not durable", async () => {
  const warn = vi.fn();
  const startAndClose = async () =>
    (await createGateway({ mysql: own.urls.mysql, jobs: false, logger: { ...silentLogger, warn } })).close();
  await startAndClose();
  expect(warn).not.toHaveBeenCalled();
  await setGlobals({ innodb_flush_log_at_trx_commit: 2, sync_binlog: 0 });
  await startAndClose();
  expect(warn.mock.calls).toEqual([[{}, expect.stringContaining("innodb_flush_log_at_trx_commit and sync_binlog")]]);
});

test("a redo log that is off", async () => {
  await own.sql("alter instance disable innodb redo_log");
  onTestFinished(() => own.sql("alter instance enable innodb redo_log"));
  expect(await found()).toBe("danger durability");
});

test("a replica, writable and then read-only", async () => {
  await own.sql("change replication source to source_host = '127.0.0.1', source_port = ?", [await getPort()]);
  onTestFinished(() => own.sql("reset replica all"));
  expect(await found()).toBe("danger replica");
  await setGlobals({ read_only: 1, super_read_only: 1 });
  const diagnosis = await examine();
  expect(summaryOf(diagnosis)).toBe("danger read_only, danger replica");
  expect(reasonsOf(diagnosis)).toEqual({ blocking: "The server is read-only." });
});

test("tables without row locks: Stockgate's are a danger, and the live test sees the lock do nothing", async () => {
  await own.sql("create table notes (id int) engine MyISAM");
  expect(await found()).toBe("advice innodb");
  await own.sql("alter table sg_migrations engine MyISAM");
  const diagnosis = await examine();
  for (const { remedy } of diagnosis.findings.slice(0, 2)) await own.sql(remedy);
  expect(summaryOf(diagnosis)).toBe("advice innodb, danger innodb, danger blocking");
  expect(await found()).toBe("");
});

test("the live test sees through a proxy that loses transactions", async () => {
  const proxy = await startProxy(own.urls.mysql);
  proxy.rewrite((text) => text.replace("\nbegin;", "\ndo 0 ;"));
  expect(await found({ mysql: proxy.url })).toBe("danger blocking");
});

test("a proxy that ignores SET wait_timeout is a danger", async () => {
  const proxy = await startProxy(own.urls.mysql);
  proxy.rewrite((text) => text.replace(/set wait_timeout = \d+/g, (statement) => "do 0".padEnd(statement.length)));
  expect(await found({ mysql: proxy.url })).toBe("danger silent_transactions");
});

test("a sale goes on while the live test holds its lock, and doctor writes nothing", async () => {
  const gateway = await createGateway({ ...own.urls, jobs: false, logger: silentLogger });
  onTestFinished(() => gateway.close());
  await gateway.items.create({ sku: "hot", stock: 100 });
  const proxy = await startProxy(own.urls.mysql);
  const held = proxy.hold(/for update nowait/);
  const diagnosis = found({ mysql: proxy.url });
  const goOn = await held;
  const sales = await together(20, (user) => gateway.reserve(order("hot", user, { waitMs: 1000 })));
  goOn();
  expect(sales.filter(({ ok }) => !ok)).toEqual([]);
  expect(await diagnosis).toBe("");
  await gateway.close();

  await own.redis.flushall();
  const binaryLogs = await own.sql("show binary logs");
  expect(await together(3, () => found())).toEqual(["", "", ""]);
  expect(await own.sql("show binary logs")).toEqual(binaryLogs);
  expect(await own.redis.dbsize()).toBe(0);
  expect(await own.sql("select 1 from performance_schema.data_locks")).toEqual([]);
});

test("an unmigrated database, and one that is a migration behind", async () => {
  await own.sql("create database fresh");
  const diagnosis = await examine({ mysql: edited(own.urls.mysql, { pathname: "/fresh" }), redis: null });
  expect(summaryOf(diagnosis)).toBe("danger migrations");
  expect(reasonsOf(diagnosis)).toMatchObject({
    blocking: expect.stringContaining("migrate"),
    redis_eviction: "REDIS_URL is not set.",
  });
  expect(await own.sql("show tables from fresh")).toEqual([]);

  await own.sql("update sg_migrations set finished = finished - 1 order by id desc limit 1");
  onTestFinished(() => own.sql("update sg_migrations set finished = started"));
  expect(await found()).toBe("danger migrations");
});

test("a user without REFERENCES can migrate, and a shared database is reported until it has its guard", async () => {
  await own.sql("create database unguarded");
  const urlWith = async (more) =>
    edited(await own.userWith(`select, insert, update, delete, create, alter, drop, index${more} on unguarded.*`), {
      pathname: "/unguarded",
    });
  const mysql = await urlWith("");
  await migrate({ mysql });
  await (await createGateway({ mysql, jobs: false })).close();
  expect(await found({ mysql })).toBe("");
  await own.sql("create table unguarded.orders (id int primary key)");
  expect((await examine({ mysql })).findings).toMatchObject([
    { check: "push_guard", remedy: expect.stringContaining("REFERENCES") },
  ]);

  expect(await migrate({ mysql: await urlWith(", references") })).toEqual({ applied: 0 });
  expect(await found({ mysql })).toBe("");
  await expect(own.sql("drop table unguarded.sg_0_guard")).rejects.toThrow("tablesFilter");
});

test("clocks that differ", async () => {
  const mysql = await own.userWith("all on stockgate.*");
  await setGlobals({ init_connect: "set timestamp = unix_timestamp() + 90" });
  expect((await examine({ mysql })).findings).toMatchObject([
    { check: "mysql_clock", message: expect.stringContaining("s ahead of") },
  ]);
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await found()).toBe("advice mysql_clock, advice redis_clock");
});

test("a transaction that stays open", async () => {
  const { id } = await inTransaction(own.urls.mysql, "select * from sg_installation for update");
  expect(await found()).toBe("");
  const pool = poolOn(own.urls.mysql);
  await expect
    .poll(async () => (await diagnose(pool, null)).findings, { interval: 500 })
    .toMatchObject([
      { check: "long_transactions", severity: "advice", remedy: expect.stringContaining(`KILL ${id};`) },
    ]);
});

test("missing grants are named, and the rest is still checked", async () => {
  const reader = await examine({ mysql: await own.userWith("select on stockgate.*") });
  expect(reader).toMatchObject({
    ok: true,
    findings: [],
    passed: expect.arrayContaining(["durability", "migrations"]),
  });
  expect(reasonsOf(reader)).toEqual({
    replica: expect.stringContaining("GRANT SELECT ON performance_schema.*"),
    failover: expect.stringContaining("GRANT SELECT ON performance_schema.*"),
    long_transactions: expect.stringContaining("GRANT PROCESS ON *.*"),
    blocking: expect.stringContaining("UPDATE"),
  });
  const granted = await own.userWith(
    "select, update on stockgate.*",
    "process on *.*",
    "select on performance_schema.*",
  );
  expect(await examine({ mysql: granted })).toMatchObject({ findings: [], unchecked: [] });

  await own.redis.acl("SETUSER", "limited", "on", ">pw", "+@all", "-info");
  const limited = await examine({ redis: edited(own.urls.redis, { username: "limited", password: "pw" }) });
  expect(reasonsOf(limited).redis_eviction).toContain("+info");
});

describe("a server that cannot be used leaves the other checked, and shows no password", () => {
  test.each([
    ["mysql", async () => ({ port: await getPort() }), "danger mysql", "redis_eviction"],
    ["mysql", () => ({}), "danger mysql", "redis_eviction"],
    ["redis", async () => ({ port: await getPort() }), "advice redis", "blocking"],
    ["redis", () => ({ username: "nobody" }), "danger redis", "blocking"],
  ])("%s (%#)", async (server, change, expected, checked) => {
    const diagnosis = await examine({
      [server]: edited(own.urls[server], { password: "s3cret", ...(await change()) }),
    });
    expect(summaryOf(diagnosis)).toBe(expected);
    expect(diagnosis.passed).toContain(checked);
    expect(JSON.stringify(diagnosis)).not.toContain("s3cret");
  });
});

test("a Redis replica", async () => {
  await own.redis.replicaof("127.0.0.1", await getPort());
  onTestFinished(() => own.redis.replicaof("NO", "ONE"));
  expect(await found()).toBe("advice redis_writable");
});

test("servers that give an old version", async () => {
  const mysql = await disguised(own.urls.mysql, /(?<=[^_]version.)\d\.\d/, "5.7");
  const redis = await disguised(own.urls.redis, /redis_version:\d/, "redis_version:5");
  expect(await found({ mysql, redis })).toBe("danger mysql_version, advice redis_version");
});

test("a server that lacks one of MySQL's variables, as MariaDB does", async () => {
  const proxy = await startProxy(own.urls.mysql);
  proxy.rewrite((text) => text.replace("max_execution_time", "not_known_in_mysql"));
  const { findings } = await examine({ mysql: proxy.url });
  expect(findings).toMatchObject([{ check: "mysql", severity: "danger", message: expect.stringContaining("MariaDB") }]);
});

describe("with a small buffer pool", () => {
  const cramped = useOwnServers("--innodb-buffer-pool-size=6M");

  test("it is fine until the keys outgrow it", async () => {
    expect(await found(cramped.urls)).toBe("");
    await migrate(cramped.urls);
    await cramped.sql(`insert into sg_keys select unhex(lpad(hex(n), 24, '0')), 0, unhex(md5(n)), null
      from json_table(concat('[', repeat('0,', 150000), '0]'), '$[*]' columns (n for ordinality)) as numbers`);
    await cramped.sql("analyze table sg_keys");
    expect((await examine(cramped.urls)).findings).toMatchObject([
      {
        check: "buffer_pool",
        severity: "advice",
        message: expect.stringContaining("holds 6 MB"),
        remedy: expect.stringContaining(`innodb_buffer_pool_size = ${2 ** 30};`),
      },
    ]);
  });
});

describe("with performance_schema off", () => {
  const blind = useOwnServers("--performance-schema=OFF");

  test("doctor and locks say so, and do not report that all is quiet", async () => {
    const off = expect.stringContaining("performance_schema is off");
    expect(reasonsOf(await examine(blind.urls))).toEqual({ replica: off, failover: off, long_transactions: off });
    const { code, stdout } = await runCli(["locks", "--json"], envOf(blind.urls));
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({
      code: 1,
      waits: null,
      unreadable: { waits: off, slowest: off },
    });
  });
});
