import { expect, test } from "vitest";
import { splitStatements } from "../../src/tools/common/sql-tokens.js";
import { parseStatement } from "../../src/tools/common/statement/sql-tree.js";

const parse = (text) => parseStatement(splitStatements(text)[0].tokens);

test.each([
  ["joins", `select 1 from t${" join t".repeat(590)}`, /more than 120 joins/],
  ["tables", `update t${", t".repeat(590)} set a = 1`, /more than 120 joins/],
  ["lists", `select 1 from t where a${" in (1)".repeat(20_000)}`, /more than 600 operators/],
])("a statement of too many %s is refused, and the next is still read", async (_, text, reason) => {
  await expect(parse(text)).rejects.toThrow(reason);
  expect(await parse("select 1")).toHaveProperty("Query");
});
