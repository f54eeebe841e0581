import { expect, test } from "vitest";
import { shorten } from "../../src/cli/shorten-sql.js";

const many = (text, between) => Array(20).fill(text).join(between);

test.each([
  ["select `id`\n  from t for update", "select `id` from t for update"],
  [
    `SELECT ${many("`o` . `total`", " , ")} FROM \`orders\` \`o\` WHERE \`o\` . \`id\` = ? FOR UPDATE`,
    "SELECT … FROM orders o WHERE o.id = ? FOR UPDATE",
  ],
  [`update orders set ${many("total = ?", ", ")} where id = ?`, "update orders set … where id = ?"],
  [
    `select id from orders where ${many("id = ?", " or ")} for update nowait`,
    expect.stringMatching(/^select … from orders where id = \? .{41}….{7}for update nowait$/),
  ],
])("a long statement keeps its table, condition and locking clause (%#)", (statement, expected) => {
  expect(shorten(statement)).toEqual(expected);
});
