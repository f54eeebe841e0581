import { once } from "node:events";
import { get } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, test } from "vitest";
import { createGateway, migrate } from "../../src/index.js";
import { makeCertificates } from "../support/certificates.js";
import { startDev } from "../support/dev.js";
import { startForwardProxy } from "../support/forward-proxy.js";
import { runCli, startCli, startServe } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { startReceiver } from "../support/receiver.js";
import { order, silentLogger } from "../support/world.js";
import { useYard } from "../support/yard.js";

/** Both servers speak only TLS, and ask for a client certificate. */
const shared = useYard(async (yard) => {
  const certificates = makeCertificates(yard.folder);
  const [mysql, redis] = await Promise.all([
    yard.mysql(certificates.mysqldOptions),
    yard.redis(certificates.redisLines, { login: { tls: certificates.pem } }),
  ]);
  await mysql.sql("alter user shop require x509");
  await migrate({ mysql: { uri: mysql.url, ssl: certificates.pem } });
  const urls = { MYSQL_URL: mysql.url, REDIS_URL: `rediss://${redis.address}` };
  const env = { ...urls, ...certificates.envFor("MYSQL"), ...certificates.envFor("REDIS"), PORT: "0" };
  return { mysql, redis, certificates, env, strangers: makeCertificates(yard.folder, "stranger") };
});

test("the library sells over TLS, also after MySQL has restarted and forgotten the password's hash", async () => {
  const { mysql, redis, certificates } = shared;
  const gateway = await createGateway({
    mysql: { uri: mysql.url, ssl: certificates.pem, allowPublicKeyRetrieval: false },
    redis: { host: "localhost", family: 4, port: redis.port, tls: certificates.pem },
    logger: silentLogger,
  });
  try {
    await gateway.items.create({ sku: "ticket", stock: 5 });
    expect(await gateway.reserve(order("ticket", 1))).toMatchObject({ ok: true });
    expect(await redis.client.keys("*:counter")).toHaveLength(1);
    await mysql.kill();
    await mysql.start();
    expect(await gateway.reserve(order("ticket", 2))).toMatchObject({ ok: true });
  } finally {
    await gateway.close();
  }
});

test("the service takes its certificates from the environment, and speaks HTTPS itself", async () => {
  const { certificates, env } = shared;
  const service = startCli(["serve", "--no-keys"], { ...env, ...certificates.envFor("STOCKGATE") });
  const [address] = await service.waitFor(/https:\/\/127\.0\.0\.1:\d+/);
  const [reply] = await once(get(`${address}/readyz`, { ca: certificates.pem.ca }), "response");
  expect(await json(reply)).toEqual({ ok: true });
  expect(service.output.stdout).not.toContain("Redis");
});

test("dev takes them too, for the servers that it is given", async () => {
  const dev = await startDev(join(shared.yard.folder, "dev"), shared.env);
  expect(await dev.buy()).toMatchObject({ status: "confirmed" });
  expect(dev.output.stdout).not.toMatch(/BEGIN|secret|not answering/);
});

test.each([
  ["MySQL with another authority", 1, "failed the TLS handshake", ({ strangers }) => strangers.envFor("MYSQL")],
  ["Redis with another authority", 1, "failed the TLS handshake", ({ strangers }) => strangers.envFor("REDIS")],
  ["MySQL without TLS", 1, "TLS", () => ({ MYSQL_TLS_CA: "", MYSQL_TLS_CERT: "", MYSQL_TLS_KEY: "" })],
  ["a missing file", 2, "MYSQL_TLS_CA must be the path", ({ yard }) => ({ MYSQL_TLS_CA: `${yard.folder}/none` })],
  ["a file that is not PEM", 2, "in PEM format", () => ({ REDIS_TLS_CA: import.meta.filename })],
  ["a certificate with no key", 2, "Set both", () => ({ REDIS_TLS_KEY: "" })],
  ["another's key", 2, "and its key", ({ strangers }) => ({ REDIS_TLS_KEY: strangers.envFor("REDIS").REDIS_TLS_KEY })],
])("%s is refused with its cause, and no key is printed", async (_, code, words, change) => {
  const ended = await runCli(["serve", "--no-keys"], { ...shared.env, ...change(shared) });
  expect(ended).toMatchObject({ code, stderr: expect.stringContaining(words) });
  expect(ended.stdout + ended.stderr).not.toMatch(/BEGIN|secret/);
});

test.each(["ssl-mode=REQUIRED", "sslmode=require", "sslaccept=strict", "ssl=true", "ssl=false", "useSSL=true#note"])(
  "?%s goes together with the certificates in the environment",
  async (query) => {
    const { env, mysql } = shared;
    const ended = await runCli(["migrate"], { ...env, MYSQL_URL: `${mysql.url}?${query}` });
    expect(ended).toMatchObject({ code: 0, stderr: expect.stringMatching(/^(Migrating: .*\n)*$/) });
  },
);

test("URLs alone can name the certificates, and MySQL is told the name that was asked for", async () => {
  const { mysql, redis, env } = shared;
  const files = `ssl-ca=${env.MYSQL_TLS_CA}&ssl-cert=${env.MYSQL_TLS_CERT}&ssl-key=${env.MYSQL_TLS_KEY}`;
  const proxy = await startProxy(mysql.url);
  const gateway = await createGateway({
    mysql: `${proxy.url.replace("127.0.0.1", "localhost")}?sslMode=VERIFY_IDENTITY&${files}`,
    redis: `${redis.url}?ssl=true&${files}`,
    logger: silentLogger,
  });
  const { breaker } = gateway.stats();
  await gateway.close();
  expect(breaker.open).toBe(false);
  // Only the handshake is readable.
  expect(proxy.count(/localhost/)).toBeGreaterThan(0);
  expect(proxy.count(/shop/)).toBe(0);
});

test("an authority that nobody named is refused, with the way to name it", async () => {
  await expect(migrate({ mysql: `${shared.mysql.url}?ssl-mode=REQUIRED` })).rejects.toThrow("MYSQL_TLS_CA");
  const ended = await runCli(["doctor"], { ...shared.env, ...shared.strangers.envFor("REDIS") });
  expect(ended).toMatchObject({ code: 1, stdout: expect.stringContaining("Redis fails the TLS handshake") });
});

test("a webhook goes to an https:// endpoint only once its authority is trusted, and through HTTPS_PROXY", async () => {
  const { env, certificates } = shared;
  const receiver = await startReceiver(() => 204, certificates.pem);
  const hooked = { ...env, STOCKGATE_WEBHOOK_URL: receiver.url, STOCKGATE_WEBHOOK_SECRET: receiver.secret };
  const wary = await startServe({}, hooked);
  await wary.request("POST", "/v1/items", { sku: "hooked", stock: 1 });
  const status = async () => JSON.stringify((await wary.request("GET", "/v1/consumers")).body);
  await expect.poll(status).toContain("SELF_SIGNED_CERT_IN_CHAIN");
  wary.child.kill();
  await wary.ended;
  expect(receiver.requests).toEqual([]);

  const proxy = await startForwardProxy();
  await startServe({}, { ...hooked, NODE_EXTRA_CA_CERTS: env.MYSQL_TLS_CA, HTTPS_PROXY: proxy.url });
  await expect.poll(() => receiver.accepted).toMatchObject([{ type: "item.created", sku: "hooked" }]);
  expect(proxy.asked).toEqual([`CONNECT ${new URL(receiver.url).host}`]);
});
