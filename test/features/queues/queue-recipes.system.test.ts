import { expect, test } from "vitest";
import { migrate } from "../../../src/index.js";
import { examplesIn, runProgram, saidBy } from "../../support/docs.js";
import { emptyDatabase } from "../../support/world.js";

test("the programs about queues print what their comments say", async () => {
  const programs = examplesIn("docs/queues.md", "js");
  expect(programs).toHaveLength(5);
  const database = await emptyDatabase();
  await migrate(database.urls);
  const [recipes, check] = [programs.slice(0, -1), programs.at(-1)];
  const ended = await Promise.all(recipes.map((program) => runProgram(program, database)));
  ended.push(await runProgram(check, database));
  expect(ended).toEqual(programs.map((program) => ({ code: 0, stdout: saidBy(program), stderr: "" })));
});
