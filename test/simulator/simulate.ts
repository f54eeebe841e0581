import { createHash } from "node:crypto";
import { runSeed } from "./run.js";

const STEPS_SHOWN = 60;
const STEP_WIDTH = 240;
/** A reservation's id, or a user's key. */
const SUBJECT = /[0-9a-f]{8}-[0-9a-f-]{27}|\S+\/key-\d+/;

/** Runs the seeds from `seed` on, until there have been `runs` or `faults`, or one has broken a promise. */
export async function simulate({ seed, runs = Infinity, faults = Infinity }) {
  const total = { runs: 0, faults: 0, struck: {}, answers: {}, decided: {}, failure: null };
  const hash = createHash("sha256");
  while (total.runs < runs && total.faults < faults && !total.failure) {
    const { broken, struck, decided, calls, digest } = await runSeed(seed + total.runs);
    if (Object.keys(broken).length > 0) total.failure = { seed: seed + total.runs, broken };
    for (const [name, count] of Object.entries(struck)) {
      total.struck[name] = (total.struck[name] ?? 0) + count;
      total.faults += count;
    }
    for (const { code } of calls) total.answers[code] = (total.answers[code] ?? 0) + 1;
    for (const kind of decided) total.decided[kind] = (total.decided[kind] ?? 0) + 1;
    hash.update(digest);
    total.runs += 1;
  }
  return { ...total, digest: hash.digest("hex") };
}

export async function stepsOf(seed) {
  const trace = [];
  await runSeed(seed, trace);
  return trace;
}

/** Plays the seed again, and gives the findings and the steps up to the last that names the first finding's subject. */
export async function explain(seed) {
  const steps = [];
  const { broken } = await runSeed(seed, steps);
  const findings = Object.entries(broken).flatMap(([promise, all]) =>
    all.slice(0, 3).map((one) => `${promise}: ${one}`),
  );
  const [subject] = SUBJECT.exec(findings[0]) ?? [];
  const isNamed = (step) => subject !== undefined && new RegExp(`${subject}\\b`).test(step);
  const end = steps.findLastIndex(isNamed) + 1 || steps.length;
  const shown = steps.slice(0, end).filter((step, index) => index >= end - STEPS_SHOWN || isNamed(step));
  return [
    `Seed ${seed} broke a promise.`,
    ...findings,
    "The steps that led to it:",
    ...shown.map((step) => `  ${step.slice(0, STEP_WIDTH)}`),
    `For every step, run: npm run simulate -- --seed ${seed} --trace`,
  ].join("\n");
}
