import { expect, test } from "vitest";
import { readUnitFile } from "../../src/cli/files/units/read-units.js";
import { saved } from "../support/files.js";

test.each([
  [
    ["AB-1", "#batch2", "AB-2", "EXPIRES 2027-05-01", "//old", "AB-3", "AB-4"],
    [2, 4, 5],
  ],
  [["AB 11", "AB 22", "#batch2", "AB 33"], [3]],
  [["#A1", "#A2", "A3"], []],
])("among the codes %j, the rows %j are notes", async (lines, rows) => {
  const { errors } = await readUnitFile(await saved(lines.join("\n")), { sku: "gift", secret: true, header: false });
  expect(errors.map(({ row }) => row)).toEqual(rows);
});
