import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { migrate } from "../../src/index.js";
import { makeCertificates } from "../support/certificates.js";
import { runCli } from "../support/processes.js";
import { startProxy } from "../support/proxy.js";
import { useYard } from "../support/yard.js";

const shared = useYard(async (yard) => {
  const right = makeCertificates(yard.folder, "right", "IP:127.0.0.1");
  const wrong = makeCertificates(yard.folder, "wrong", "DNS:localhost");
  const [mysql, redis] = await Promise.all([
    yard.mysql(),
    yard.redis([...wrong.redisLines, "tls-auth-clients no"], {
      login: { tls: { ...wrong.pem, servername: "localhost" } },
    }),
  ]);
  // To a process that is given this file, both authorities are as good as public ones.
  const NODE_EXTRA_CA_CERTS = join(yard.folder, "public.pem");
  writeFileSync(NODE_EXTRA_CA_CERTS, right.pem.ca + wrong.pem.ca);
  return { mysql, redis, right, wrong, trusting: { NODE_EXTRA_CA_CERTS } };
});

async function show(certificates) {
  const { X_TLS_CA, X_TLS_CERT, X_TLS_KEY } = certificates.envFor("X");
  const statement = "set global ssl_ca = ?, global ssl_cert = ?, global ssl_key = ?; alter instance reload tls";
  await shared.mysql.sql(statement, [X_TLS_CA, X_TLS_CERT, X_TLS_KEY]);
}

test("by IP address, a public certificate must name that address before the login is sent", async () => {
  const env = { ...shared.trusting, MYSQL_URL: `${shared.mysql.url}?ssl=true` };
  await show(shared.wrong);
  const refused = await runCli(["migrate"], env);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining("its certificate is for another host") });
  expect(await shared.mysql.sql("select 1 from performance_schema.users where user = 'shop'")).toEqual([]);
  await show(shared.right);
  expect(await runCli(["migrate"], env)).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^(Migrating: .*\n)*$/),
  });
});

test("VERIFY_IDENTITY checks the address in a private authority's certificate too", async () => {
  const uri = `${shared.mysql.url}?ssl-mode=VERIFY_IDENTITY`;
  await show(shared.wrong);
  await expect(migrate({ mysql: { uri, ssl: { ca: shared.wrong.pem.ca } } })).rejects.toThrow("for another host");
  await show(shared.right);
  await migrate({ mysql: { uri, ssl: { ca: shared.right.pem.ca } } });
});

test("Redis's certificate must name its address too", async () => {
  const { mysql, redis, trusting } = shared;
  const env = { ...trusting, MYSQL_URL: mysql.url, REDIS_URL: `rediss://${redis.address}` };
  expect((await runCli(["doctor"], env)).stdout).toContain("Redis fails the TLS handshake");
  const byName = await runCli(["doctor", "--json"], { ...env, REDIS_URL: `rediss://localhost:${redis.port}?family=4` });
  expect(JSON.parse(byName.stdout).passed).toContain("redis");
});

test("ssl-mode=PREFERRED is TLS where the server has it, and plain text where it has not", async () => {
  const proxy = await startProxy(shared.mysql.url);
  await migrate({ mysql: `${proxy.url}?ssl-mode=PREFERRED` });
  expect(proxy.count(/shop|sg_migrations/)).toBe(0);

  await shared.mysql.restart(["--tls-version="]);
  await expect(migrate({ mysql: `${proxy.url}?ssl=true` })).rejects.toThrow("has TLS turned off");
  await migrate({ mysql: `${proxy.url}?ssl-mode=PREFERRED` });
  expect(proxy.count(/sg_migrations/)).toBeGreaterThan(0);
});
