import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RULEBOOK } from "../../src/gateway/rulebook.js";
import { ROOT, start } from "../support/processes.js";
import { BUGS } from "./bugs.js";
import { FAULTS } from "./faults/storm.js";
import { explain, simulate } from "./simulate.js";

test("the text that each planted bug replaces stands once in its file", () => {
  const standsOnce = ({ file, text }) => readFileSync(join(ROOT, "src", file), "utf8").split(text).length === 2;
  expect(Object.keys(BUGS).filter((name) => !standsOnce(BUGS[name]))).toEqual([]);
});

test("fixed seeds break no promise, meet every kind of fault, and decide every command", async () => {
  const { failure, struck, answers, decided } = await simulate({ seed: 1, runs: 24 });
  expect(failure && (await explain(failure.seed))).toBeNull();
  expect(Object.keys(struck).sort()).toEqual(Object.keys(FAULTS).sort());
  expect(Object.keys(RULEBOOK.commands).filter((kind) => !decided[kind])).toEqual([]);
  // A shop that sold nothing would keep every promise too.
  expect(answers.ok).toBeGreaterThan(500);
  expect(Object.keys(answers)).toEqual(expect.arrayContaining(["sold_out", "limit_reached", "refund_due", "busy"]));
});

test("a seed gives the same digest in another process, and another seed does not", async () => {
  const args = ["--import", "tsx", join(ROOT, "test/simulator/main.ts"), "--seed", "20", "--runs", "2", "--json"];
  const other = start(process.execPath, args, {}, { cwd: ROOT });
  const { runs, faults, digest } = await simulate({ seed: 20, runs: 2 });
  const { code, stdout, stderr } = await other.ended;
  expect(code, stderr).toBe(0);
  expect(JSON.parse(stdout)).toEqual({ runs, faults, digest });
  expect((await simulate({ seed: 21, runs: 2 })).digest).not.toBe(digest);
});
