import { describe, expect, test } from "vitest";
import { explainConnectError } from "../../src/platform/mysql/explain-connect-error.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { parseRedisUrl } from "../../src/platform/redis/parse-url.js";
import { addressOf, checkRedisTarget } from "../../src/platform/redis/target.js";
import { withTlsSettings } from "../../src/platform/redis/tls-settings.js";

const at = (host, port) => ({ host, port });

test.each([
  ["redis://localhost", at("localhost", 6379)],
  [
    "rediss://u:p%40ss@[::1]:7/3?family=6",
    { ...at("::1", 7), username: "u", password: "p@ss", db: 3, family: 6, tls: {} },
  ],
  ["redis://:a,b@c@localhost/", { ...at("localhost", 6379), password: "a,b@c" }],
  ['redis://a?tls={"servername":"b"}', { ...at("a", 6379), tls: { servername: "b" } }],
  ["redis+cluster://:pw@a:1,b,[::1]:3", { cluster: [at("a", 1), at("b", 6379), at("::1", 3)], password: "pw" }],
  [
    "rediss+sentinel://a,b:2/my%20shop/4?sentinelPassword=pw",
    { sentinels: [at("a", 26379), at("b", 2)], name: "my shop", db: 4, sentinelPassword: "pw", tls: {} },
  ],
])("%s is understood", (url, settings) => {
  expect(parseRedisUrl(url)).toEqual(settings);
  expect(addressOf(url)).not.toMatch(/pw|@/);
});

test.each([
  ["redis://:secret@a,b", "like redis://"],
  ["redis+cluster://:secret@a,,b", "like redis+cluster://"],
  ["redis+cluster://:secret@a/1", "like redis+cluster://"],
  ["redis+sentinel://:secret@a,b", "like redis+sentinel://"],
  ["rediss://:secret@a?tls={", "like redis://"],
  [{ cluster: [] }, "redis.cluster must be a list"],
  [{ cluster: ["a:1"] }, "redis.cluster must be a list"],
  [{ cluster: [at("a", 1)], db: 1 }, "a Cluster has only one"],
  [{ cluster: [at("a", 1)], sentinels: [at("a", 1)] }, "not both"],
  [{ sentinels: [at("a", 1)] }, "redis.name must be"],
])("%j is refused", (target, words) => {
  expect(() => checkRedisTarget(target)).toThrow(words);
  expect(() => checkRedisTarget(target)).not.toThrow("secret");
});

test.each([
  ["db.example/shop?ssl={}", true],
  ['db.example/shop?ssl={"verifyIdentity":false}', false],
  ['db.example/shop?ssl={"ca":"private"}', undefined],
  ["127.0.0.1/shop?ssl={}", true],
  ['127.0.0.1/shop?ssl={"ca":"private"}&ssl-mode=VERIFY_IDENTITY', true],
])("MySQL's name in its certificate, for %s, is checked: %s", (rest, checked) => {
  expect(toDriverOptions(`mysql://user@${rest}`).ssl.verifyIdentity).toBe(checked);
});

describe("TLS, as other drivers ask for it", () => {
  const PEM = "-----BEGIN CERTIFICATE-----";
  const URL = "mysql://user:secret@db.example/shop";
  const ofMysql = (query) => toDriverOptions(`${URL}?${query}`).ssl;
  const ofRedis = (query) => parseRedisUrl(`redis://:secret@cache.example?${query}`).tls;

  test.each([
    ...["ssl", "ssl=true", "ssl=1", "SSL=True", "tls=true", "secure=true", "useSSL=true", "requireSSL=true"],
    ...["ssl-mode=REQUIRED", "ssl_mode=required", "sslmode=require", "scheme=tls", "sslMode=VERIFY_IDENTITY"],
    ...["sslmode=verify-full", "ssl-mode=VERIFY_CA", "sslaccept=strict", "sslrootcert=system", "ssl={}"],
    ...["ssl_cert_reqs=CERT_REQUIRED", "ssl=false&ssl=true", "ssl=true&ssl=false", "useSSL=false&sslMode=REQUIRED"],
    ...["charset=utf8mb4?ssl=true", "connectTimeout=5000;ssl-mode=REQUIRED"],
    ...[
      "tls=skip-verify&ssl-mode=VERIFY_CA",
      "ssl-mode=PREFERRED&ssl=true",
      'ssl={"rejectUnauthorized":false}&sslaccept=strict',
    ],
  ])("?%s is TLS with the certificate checked", (query) => {
    expect(ofMysql(query)).toEqual({ rejectUnauthorized: true, verifyIdentity: true });
    expect({ rejectUnauthorized: true, ...ofRedis(query) }).toEqual({ rejectUnauthorized: true });
    expect(ofRedis(query)).toBeTypeOf("object");
  });

  test.each([
    ...["tls=skip-verify", "sslaccept=accept_invalid_certs", "useSSL=true&verifyServerCertificate=false"],
    ...["ssl=true&ssl_cert_reqs=none", 'ssl={"rejectUnauthorized":false}'],
  ])("?%s is TLS with no check", (query) => {
    for (const tls of [ofMysql(query), ofRedis(query)]) expect(tls).toMatchObject({ rejectUnauthorized: false });
  });

  test.each([
    "useSSL=false&enabledTLSProtocols=TLSv1.2",
    "ssl=false&trustServerCertificate=true",
    "ssl=false",
    "tls=0",
    "ssl-mode=DISABLED",
    "useSSL=false&verifyServerCertificate=false",
  ])("?%s is plain text", (query) => expect([ofMysql(query), ofRedis(query)]).toEqual([undefined, undefined]));

  test.each([
    [`ssl-ca=${PEM}`, { ca: PEM }],
    [`sslcert=${PEM}`, { ca: PEM }],
    [`sslcert=${PEM}&sslkey=${PEM}`, { cert: PEM, key: PEM }],
  ])("?%s gives its certificates", (query, tls) => {
    expect(ofMysql(query)).toMatchObject(tls);
    expect(ofRedis(query)).toEqual(tls);
  });

  test.each([
    ["ssl-mode=secret", "ssl-mode, which has a value that is not understood"],
    ["sslidentity=secret.p12", "sslidentity, which is not supported"],
    ["a=1&amp;ssl-mode=REQUIRED", "amp;ssl-mode, which is not supported"],
    ["ssl-secret%40host=1", "a TLS option that is not supported"],
    [`ssl-ca=${import.meta.dirname}/secret.pem`, "cannot be read (ENOENT)"],
    [`ssl-ca=${import.meta.dirname}/../vitest.config.ts`, "not in PEM format"],
  ])("?%s is refused", (query, words) => {
    for (const read of [ofMysql, ofRedis]) {
      expect(() => read(query)).toThrow(words);
      expect(() => read(query)).not.toThrow("secret");
    }
  });

  test.each([{ ssl: true }, { tls: true }, { sslMode: "REQUIRED" }, { ssl: {}, tls: undefined }])(
    "%j among the options is TLS",
    (options) => {
      expect(toDriverOptions({ uri: URL, ...options }).ssl).toMatchObject({ rejectUnauthorized: true });
      expect(withTlsSettings(Object.entries({ host: "a", ...options }))).toEqual({ host: "a", tls: {} });
    },
  );

  test("the drivers' own options keep their meaning", () => {
    expect(ofMysql("ssl=Amazon RDS").ca.length).toBeGreaterThan(0);
    expect(toDriverOptions(`${URL}?connectTimeout=7&host=other`)).toMatchObject({
      connectTimeout: 7,
      host: "db.example",
    });
    const replaced = toDriverOptions({ uri: `${URL}?ssl={"rejectUnauthorized":false}`, ssl: { ca: PEM } });
    expect(replaced.ssl).toEqual({ ca: PEM, rejectUnauthorized: true });
    expect(withTlsSettings([["tls", "RedisCloudFixed"]])).toEqual({ tls: { profile: "RedisCloudFixed" } });
  });

  test("nothing turns off the TLS that a URL asks for", () => {
    expect(toDriverOptions({ uri: `${URL}?ssl={}`, ssl: undefined }).ssl).toMatchObject({ rejectUnauthorized: true });
    for (const query of ["ssl={}", "ssl=true"]) {
      expect(toDriverOptions({ uri: `${URL}?${query}`, ssl: "false" }).ssl).toMatchObject({ rejectUnauthorized: true });
    }
    expect(toDriverOptions({ uri: `${URL}?ssl=verify-full`, ssl: { ca: PEM } }).ssl).toMatchObject({
      verifyIdentity: true,
    });
    expect(parseRedisUrl("rediss://a?tls=false").tls).toEqual({});
  });

  test("what cannot be honoured is refused by name", () => {
    expect(() => checkRedisTarget({ cluster: [at("a", 1)], redisOptions: { tls: {} } })).toThrow("redisOptions");
    expect(() => ofMysql("allowPublicKeyRetrieval=maybe")).toThrow(/^mysql has an option .*allowPublicKeyRetrieval/);
  });
});

test.each([
  ["ER_TOO_MANY_USER_CONNECTIONS", 1203, "Raise max_user_connections"],
  ["ER_HOST_IS_BLOCKED", 1129, "has blocked this machine"],
  ["ER_CANT_CREATE_THREAD", 1135, "refused the connection (ER_CANT_CREATE_THREAD)"],
  ["ECONNREFUSED", -111, "Check the host and port"],
])("%s on connecting is explained", (code, errno, words) => {
  expect(explainConnectError(Object.assign(new Error(), { code, errno }), {}).message).toContain(words);
});
