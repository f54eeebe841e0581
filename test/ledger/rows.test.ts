import { expect, test } from "vitest";
import { USER_TOTALS } from "../../src/features/sales/storage/rows.js";
import { Rows } from "../../src/ledger/rows.js";

const key = { itemId: 1, userId: "ann" };
const written = (rows) => rows.writes().filter((write) => write.rows.length > 0);

function having(...stored) {
  const rows = new Rows();
  rows.want(USER_TOTALS, key);
  rows.load([{ index: USER_TOTALS, rows: stored }]);
  return rows;
}

test("finding a row that was not declared throws, and does not pass for absent", () => {
  expect(() => new Rows().find(USER_TOTALS, key)).toThrow("had not declared");
  expect(() => having().find(USER_TOTALS, { ...key, userId: "bo" })).toThrow("had not declared");
  expect(having().find(USER_TOTALS, key)).toBeUndefined();
});

test("an amount is inserted, summed or added blindly, by what is known of its row", () => {
  const [absent, stored, unread] = [having(), having({ ...key, units: 5 }), new Rows()];
  for (const rows of [absent, stored, unread]) for (const units of [1, 2]) rows.add(USER_TOTALS, { ...key, units });
  expect(written(absent)).toMatchObject([{ op: "insert", rows: [{ units: 3 }] }]);
  expect(written(stored)).toMatchObject([{ op: "update", columns: ["units"], rows: [{ units: 8 }] }]);
  expect(written(unread)).toMatchObject([{ op: "save", relative: true, rows: [{ units: 3 }] }]);
});

test("a guess stands only if an insert will test each declared key", () => {
  const [inserted, saved] = [having(), having()];
  inserted.insert(USER_TOTALS, { ...key, units: 1 });
  saved.save(USER_TOTALS, { ...key, units: 1 });
  expect([inserted, saved, having(), new Rows()].map((rows) => rows.areAllNew)).toEqual([true, false, false, false]);
});
