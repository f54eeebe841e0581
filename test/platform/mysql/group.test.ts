import { expect, test } from "vitest";
import { choosePrimary } from "../../../src/platform/mysql/group.js";
import { addressOf, MEMBERS, toDriverOptions } from "../../../src/platform/mysql/target.js";

const is = (primary) => ({ primary, isWritablePrimary: true, size: 3 });
const names = (primary) => ({ primary, isWritablePrimary: false, size: 3 });

test.each([
  ["all agree", [names("b"), is("b"), names("b")], null, 1],
  ["the primary is slow to answer", [null, names("a"), names("a")], 0, 0],
  ["a thawed primary has not heard that it was replaced", [is("a"), is("b"), names("b")], 1, 1],
  ["the same, at a gateway's start", [is("a"), is("b"), names("b")], null, 1],
  ["the same, while its successor does not answer", [is("a"), null, names("b")], 1, 1],
  ["the same, while nobody else answers", [is("a"), null, null], 1, 1],
  ["the same, at a start at which its successor does not answer", [is("a"), null, names("b")], null, null],
  ["only the primary answers", [is("a"), null, null], 0, 0],
  ["the primary has died", [null, is("b"), names("b")], 0, 1],
  ["two claim it, and nobody else answers", [is("a"), is("b"), null], null, null],
  ["the primary has lost its majority", [names(null), null, null], 0, null],
])("the choice of a primary when %s", (_, opinions, current, chosen) => {
  expect(choosePrimary(opinions, current)).toBe(chosen);
});

test("a URL may list hosts, which share its login and options", () => {
  const options = toDriverOptions("mysql://shop:a,b%40c@db1,db2:3307,[::1]:3308/shop?ssl=true");
  expect(addressOf(options)).toMatch(/^db1:3306,db2:3307,\[?::1\]?:3308$/);
  for (const member of options[MEMBERS]) expect(member).toMatchObject({ password: "a,b@c", database: "shop", ssl: {} });
  expect(toDriverOptions("mysql://shop:a,b@db1/shop")[MEMBERS]).toBeUndefined();
  expect(() => toDriverOptions("mysql://shop@db1,,db2/shop")).toThrow("one comma between each two");
});
