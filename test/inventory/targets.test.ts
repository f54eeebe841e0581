import { expect, test } from "vitest";
import { toDriverOptions } from "../../src/mysql/target.js";
import { parseRedisUrl } from "../../src/redis/parse-url.js";
import { addressOf, checkRedisTarget } from "../../src/redis/target.js";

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
  ["127.0.0.1/shop?ssl={}", undefined],
])("MySQL's name in its certificate, for %s, is checked: %s", (rest, checked) => {
  expect(toDriverOptions(`mysql://user@${rest}`).ssl.verifyIdentity).toBe(checked);
});
