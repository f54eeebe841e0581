import fc from "fast-check";
import { expect, test } from "vitest";
import { StockgateError } from "../../../src/ledger/errors.js";
import { Keys } from "../../../src/platform/redis/keys.js";
import { parseRedisUrl } from "../../../src/platform/redis/parse-url.js";
import { addressOf, checkRedisTarget } from "../../../src/platform/redis/target.js";

const RUNS = { seed: 1, numRuns: 1500 };
const SECRET = /hush|4711/i;

const madeOf = (...pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 });
const anyText = fc.oneof(fc.string({ unit: "binary" }), madeOf(...'@:/?#,%&=[]{}" \n\\', "%00", "%ff", "a", "7"));
const password = madeOf("hush", "4711", ..."@:/?#,%&=[] ", "tls", "%40");
const scheme = fc.constantFrom("redis", "rediss", "REDIS", "redis+cluster", "rediss+sentinel");
const hosts = fc.constantFrom("cache", "cache:6379", "[::1]:7", "a:1,b:2");
const path = fc.constantFrom("", "/", "/0", "/3", "/shop", "/shop/2");
const name = fc.constantFrom("db", "family", "tls", "cluster", "sentinels", "keyPrefix", "path", "natMap", "__proto__");
const value = fc.oneof(anyText, fc.constantFrom("true", "6", "{}", '{"ca":5}', "{", "null"));
const query = fc.array(fc.tuple(fc.oneof(name, anyText), value), { maxLength: 3 });

/** All that a message could show of the URL: its address, or its refusal. */
function shownOf(url) {
  try {
    checkRedisTarget(url);
  } catch (error) {
    expect(error).toBeInstanceOf(StockgateError);
    expect([error.code, error.cause]).toEqual(["invalid_request", undefined]);
    expect(error.message).toMatch(/^redis\S* (must|has) /);
    return error.message;
  }
  expect(new Keys(url, "id", "run").probe).toMatch(/sg:\{id\}:probe$/);
  const { db = 0, family = 0 } = parseRedisUrl(url);
  expect([Number(db), family].every(Number.isSafeInteger)).toBe(true);
  return addressOf(url);
}

test("any text is a target or a clear refusal", () => {
  const parts = [scheme, fc.oneof(hosts, hosts, anyText), fc.oneof(path, path, anyText), query];
  const url = fc
    .tuple(...parts)
    .map(([s, h, p, q]) => `${s}://:hush@${h}${p}?${q.map((pair) => pair.join("=")).join("&")}`);
  fc.assert(
    fc.property(fc.oneof(url, url, url, anyText), (text) => void expect(shownOf(text)).not.toMatch(SECRET)),
    RUNS,
  );
});

test("no part of a password is shown, even if it was not encoded", () => {
  const property = fc.property(scheme, fc.constantFrom("", "shop"), password, hosts, path, (s, user, secret, h, p) => {
    expect(shownOf(`${s}://${user}:${secret}@${h}${p}`)).not.toMatch(SECRET);
  });
  fc.assert(property, {
    ...RUNS,
    examples: [
      ["redis", "shop", "4711?tls=", "cache", ""],
      ["redis", "", "@hush#", "cache", ""],
    ],
  });
});

test("any password that is encoded is read as it was", () => {
  const property = fc.property(fc.string({ unit: "binary", minLength: 1 }), (secret) => {
    const url = `redis://shop:${encodeURIComponent(secret)}@cache/2`;
    expect(parseRedisUrl(url)).toEqual({ host: "cache", port: 6379, db: 2, username: "shop", password: secret });
  });
  fc.assert(property, { ...RUNS, numRuns: 300 });
});

test("an option may hold a bare @ where that is usual", () => {
  expect(parseRedisUrl("redis+sentinel://a/shop?sentinelPassword=p@ss").sentinelPassword).toBe("p@ss");
});

test.each(["Connector=x", "natMap=x", "scripts=x", "db=x", "family=x"])("?%s is refused", (option) => {
  expect(() => checkRedisTarget(`redis://cache?${option}`)).toThrow(/^redis\S* must /);
});
