import { describe, expect, test } from "vitest";
import { createGateway } from "../../src/index.js";
import { envOf, runCli, startCli, startServe } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { emptyDatabase, order, useWorld } from "../support/world.js";

const world = useWorld();
const SECRET = "s3cret-word-of-ours";
const edited = (url, changes) => Object.assign(new URL(url), changes).href;

test("--help lists the commands, and wrong usage exits 2", async () => {
  const help = await runCli(["--help"]);
  expect(help.code).toBe(0);
  for (const command of ["dev", "serve", "worker", "migrate", "audit", "rebalance"])
    expect(help.stdout).toContain(`\n  ${command} `);
  for (const args of [[], ["sell"], ["audit", "--fast"]]) expect((await runCli(args)).code).toBe(2);
});

test.each([[["items", "import", "\x1b[2J"]], [["\x1b[2J"]]])(
  "an error spells out control characters: %j",
  async (args) => {
    const { stderr } = await runCli(args, envOf(world.urls));
    expect(stderr).toContain("\\u001b[2J");
    expect(stderr).not.toContain("\x1b");
  },
);

test("serve does not start without a key, unless it is told to", async () => {
  expect(await runCli(["serve"], { ...envOf(world.urls), PORT: "0" })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Set STOCKGATE_KEYS.*--no-keys/),
  });
});

describe("a set-up fault is one line that says what to do", () => {
  test.each([
    ["no MYSQL_URL", () => ({ MYSQL_URL: "" }), 2, /Set MYSQL_URL/],
    ["not a URL", () => ({ MYSQL_URL: `mysql://root:${SECRET}#@host/db` }), 2, /MYSQL_URL must be a URL like/],
    ["a wrong Redis URL", () => ({ REDIS_URL: `http://:${SECRET}@127.0.0.1` }), 2, /REDIS_URL must be a URL like/],
    [
      "a refused login",
      () => ({ MYSQL_URL: edited(world.urls.mysql, { password: SECRET }) }),
      1,
      /refused the login. Check/,
    ],
    [
      "a refused Redis login",
      () => ({ REDIS_URL: edited(world.urls.redis, { username: "nobody", password: SECRET }) }),
      1,
      /Redis at .* refused the login/,
    ],
    [
      "a Redis database that does not exist",
      () => ({ REDIS_URL: edited(world.urls.redis, { pathname: "/99999" }) }),
      1,
      /Redis at .* has no such database/,
    ],
    [
      "an unmigrated database",
      async () => ({ MYSQL_URL: (await emptyDatabase()).urls.mysql }),
      1,
      /Run `stockgate migrate`/,
    ],
    ["a key in its role's place", () => ({ STOCKGATE_KEYS: `ana:${SECRET}:admin` }), 2, /Entry 1 .* roles/],
    ["a key with two roles", () => ({ STOCKGATE_KEYS: `a:shop:${SECRET}, b:admin:${SECRET}` }), 2, /Entry 2 .* twice/],
    ["a public host with one key", () => ({ HOST: "0.0.0.0", STOCKGATE_API_KEY: SECRET }), 2, /set both/],
    ["a key with a line break", () => ({ STOCKGATE_ADMIN_KEY: `${SECRET}\n` }), 2, /STOCKGATE_ADMIN_KEY must be/],
    ["a public host with no key", () => ({ HOST: "0.0.0.0" }), 2, /set both/],
    ["a short key", () => ({ STOCKGATE_ADMIN_KEY: "x" }), 2, /STOCKGATE_ADMIN_KEY must have at least 16 .*openssl/],
    ["a bad port", () => ({ PORT: "80a" }), 2, /PORT must be/],
    [
      "a port in use",
      async () => ({ PORT: new URL((await startProxy(world.urls.redis)).url).port }),
      1,
      /is in use. Set PORT/,
    ],
  ])("%s", async (_, fault, exitCode, advice) => {
    const { code, stdout, stderr } = await runCli(["serve", "--no-keys"], {
      ...envOf(world.urls),
      PORT: "0",
      ...(await fault()),
    });
    expect(stderr).toMatch(advice);
    expect(stderr).toMatch(/^stockgate: .*\n$/);
    expect(stdout + stderr).not.toContain(SECRET);
    expect(code).toBe(exitCode);
  });

  test("from the library too", async () => {
    const dead = await startProxy(world.urls.mysql);
    dead.become("refusing");
    for (const [mysql, code, advice] of [
      [edited(dead.url, { password: SECRET }), "unavailable", /cannot be reached .* Check the host and port/],
      [edited(world.urls.mysql, { pathname: `/${world.name}_missing` }), "unavailable", /has no database .* Create it/],
      [edited(world.urls.mysql, { pathname: "" }), "invalid_request", /must name a database/],
      [`postgres://root:${SECRET}@127.0.0.1/shop`, "invalid_request", /must be a URL like mysql:/],
    ]) {
      const error = await createGateway({ mysql }).catch((thrown) => thrown);
      expect(error).toMatchObject({ code, message: expect.stringMatching(advice) });
      expect(`${error.stack} ${error.cause}`).not.toContain(SECRET);
    }
  });
});

test("the library takes driver options, and is not thrown by the user's preferences among them", async () => {
  const redis = new URL(world.urls.redis);
  const gateway = await world.open({
    mysql: { uri: world.urls.mysql, timezone: "+09:00", charset: "latin1", rowsAsArray: true, bigNumberStrings: true },
    redis: { ...world.redis.options, host: redis.hostname, keyPrefix: "shop:" },
    jobs: true,
  });
  const { reservation } = await gateway.reserve(order(await world.item(5), "买家"));
  expect(await world.gateway.reservations.get(reservation.id)).toEqual(reservation);
  expect((await world.redisKeys()).filter((key) => /^shop:sg:.*counter$/.test(key))).toHaveLength(1);
});

test.each(["refusing", "silent"])("serve starts, sells and stops with Redis %s", async (mode) => {
  const redis = await startProxy(world.urls.redis);
  redis.become(mode);
  const service = await startServe({ ...world.urls, redis: redis.url });
  expect(await service.request("GET", "/readyz")).toMatchObject({ status: 200 });
  expect(await service.reserve(order(await world.item(40, { shards: 4 }), 1, { quantity: 10 }))).toMatchObject({
    status: 201,
  });
  service.child.kill("SIGTERM");
  expect(await service.ended).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("check the Redis URL"),
    stderr: "",
  });
});

test("a worker stops when Redis has frozen under it", async () => {
  const redis = await startProxy(world.urls.redis);
  const blocking = redis.hold(/bzpopmin/i);
  const worker = startCli(["worker"], envOf({ ...world.urls, redis: redis.url }));
  await blocking;
  redis.become("silent");
  worker.child.kill("SIGTERM");
  expect(await worker.ended).toMatchObject({ code: 0, stderr: "" });
});

test("serve --no-jobs leaves expiry to a worker", async () => {
  const proxy = await startProxy(world.urls.mysql);
  const service = await startServe({ ...world.urls, mysql: proxy.url }, {}, ["--no-jobs"]);
  const { body } = await service.reserve(order(await world.item(1), 1, { holdMs: 100 }));
  const worker = startCli(["worker"], envOf(world.urls));
  await expect.poll(() => world.statusOf(body.id)).toBe("expired");
  expect(proxy.count(/from `sg_notes`/)).toBe(0);
  worker.child.kill("SIGINT");
  expect(await worker.ended).toMatchObject({ code: 0 });
});

test("rebalance moves stock, and names an unknown item", async () => {
  const sku = await world.item(40, { shards: 4 });
  await world.hold(sku, 0, { quantity: 10 });
  const env = envOf(world.urls);
  expect(await runCli(["rebalance", sku], env)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${sku}: moved 21 units`),
  });
  const { code, stdout } = await runCli(["rebalance", "--json", sku, "nothing"], env);
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { items: [{ sku, moved: 0 }, { code: "unknown_item" }] }]);
});
