import type { HealthLine, NextStage, SubjectStats } from "stockgate";
import { byId, count, duration, emptyRow, make, numberCell, row, show } from "./dom.js";

const percent = (share: number): string => `${Number((share * 100).toPrecision(2))}%`;

const LINES: Record<HealthLine, { title: string; format(value: number): string }> = {
  timeouts: { title: "Lock timeouts", format: percent },
  versionConflicts: { title: "Version conflicts", format: percent },
  meanHoldMs: { title: "Mean hold", format: duration },
  slowWaits: { title: "Waits over 50 ms", format: percent },
};
const NAMES = Object.keys(LINES) as HealthLine[];

function stageOf({ mode, verdict, attempts, minAttempts, crossed }: NextStage): HTMLElement {
  if (verdict === "ready") return make("span", "pill good", `Ready for ${mode}`);
  if (verdict === "too_few_attempts")
    return make("span", "pill", `${count(attempts)} of ${count(minAttempts)} attempts`);
  const reasons = crossed.map((line) => LINES[line].title.toLowerCase()).join(", ");
  return make("span", "pill bad", `Not ready for ${mode}: ${reasons}`);
}

function rowOf({ kind, name, mode, recentCalls, health, nextStage }: SubjectStats): HTMLElement {
  const figures = NAMES.map((line) => {
    const { value, ok } = health[line];
    if (value === null) return numberCell("–");
    return make("td", `number ${ok ? "good" : "bad"}`, `${LINES[line].format(value)} ${ok ? "✓" : "✗"}`);
  });
  const what = make("small", "", kind === "item" ? "category" : `lock in ${mode}`);
  return row(
    make("td", "name", name, what),
    numberCell(count(recentCalls)),
    ...figures,
    numberCell(nextStage ? stageOf(nextStage) : ""),
  );
}

/** Those that cross a line come first. */
export function showHealth(subjects: readonly SubjectStats[]): void {
  const titles = NAMES.map(
    (line) => `${LINES[line].title} < ${LINES[line].format(subjects[0]?.health[line].limit ?? 0)}`,
  );
  const heads = ["Calls", ...titles, "Next stage"].map((title) => make("th", "number", title));
  show(byId("health-head"), row(make("th", "", "Category or lock"), ...heads));

  const isCrossed = ({ health }: SubjectStats): number => Number(NAMES.some((line) => health[line].ok === false));
  const rows = subjects
    .filter(({ recentCalls, health, nextStage }) => recentCalls > 0 || health.slowWaits.ok !== null || nextStage)
    .sort((left, right) => isCrossed(right) - isCrossed(left))
    .map(rowOf);
  show(byId("health"), ...(rows.length > 0 ? rows : [emptyRow("No calls in the last 5 minutes.", 7)]));
}
