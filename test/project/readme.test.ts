import { expect, test } from "vitest";
import { envOf, ROOT, start } from "../support/processes.js";
import { README_PROGRAM } from "../support/readme.js";
import { emptyDatabase } from "../support/world.js";

test("the README's program fits in ten lines, sells an item and exits, as often as it is run", async () => {
  expect(README_PROGRAM.trim().split("\n").length).toBeLessThanOrEqual(10);
  const database = await emptyDatabase();
  for (const _run of [1, 2]) {
    const program = start(process.execPath, ["--input-type=module", "--eval", README_PROGRAM], envOf(database.urls), {
      cwd: ROOT,
    });
    expect(await program.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("confirmed"), stderr: "" });
  }
  expect(await database.sql("select status from sg_reservations")).toEqual([{ status: "confirmed" }]);
});
