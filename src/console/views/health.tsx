import type { VNode } from "preact";
import type { HealthLine, NextStage, SubjectStats } from "stockgate";
import type { Watch } from "../data/watch-fleet.js";
import { Card, type Label, Pill } from "../parts/card.js";
import { count, duration } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";
import { scopeOf } from "./traffic.js";

const percent = (share: number): string => `${Number((share * 100).toPrecision(2))}%`;

const LINES: Record<HealthLine, { title: string; format(value: number): string }> = {
  timeouts: { title: "Lock timeouts", format: percent },
  versionConflicts: { title: "Version conflicts", format: percent },
  meanHoldMs: { title: "Mean hold", format: duration },
  slowWaits: { title: "Waits over 50 ms", format: percent },
};
const NAMES = Object.keys(LINES) as HealthLine[];
const WORST_FIRST: (NextStage["verdict"] | undefined)[] = ["not_ready", "too_few_attempts", "ready", undefined];

function worseOf(one: SubjectStats, other: SubjectStats): SubjectStats {
  const health = { ...one.health };
  for (const line of NAMES)
    if ((other.health[line].value ?? -1) > (health[line].value ?? -1)) health[line] = other.health[line];
  const isWorse = WORST_FIRST.indexOf(other.nextStage?.verdict) < WORST_FIRST.indexOf(one.nextStage?.verdict);
  const { nextStage } = isWorse ? other : one;
  return { ...one, recentCalls: one.recentCalls + other.recentCalls, health, nextStage };
}

/** Each as its worst gateway has it. Those that cross a line come first. */
function subjectsOf({ members }: Watch): SubjectStats[] {
  const byKey = new Map<string, SubjectStats>();
  for (const subject of members.flatMap(({ state, subjects }) => (state === "live" ? subjects : []))) {
    const key = `${subject.kind} ${subject.mode} ${subject.name}`;
    const known = byKey.get(key);
    byKey.set(key, known ? worseOf(known, subject) : subject);
  }
  const isCrossed = ({ health }: SubjectStats): number => Number(NAMES.some((line) => health[line].ok === false));
  return [...byKey.values()]
    .filter(({ recentCalls, health, nextStage }) => recentCalls > 0 || health.slowWaits.ok !== null || nextStage)
    .sort((a, b) => isCrossed(b) - isCrossed(a));
}

function stageOf({ mode, verdict, attempts, minAttempts, crossed }: NextStage): Label {
  if (verdict === "ready") return ["good", `Ready for ${mode}`];
  if (verdict === "too_few_attempts") return ["plain", `${count(attempts)} of ${count(minAttempts)} attempts`];
  return ["bad", `Not ready for ${mode}: ${crossed.map((line) => LINES[line].title.toLowerCase()).join(", ")}`];
}

function columnOf(line: HealthLine, limit: number): Column<SubjectStats> {
  const { title, format } = LINES[line];
  const cell = ({
    health: {
      [line]: { value, ok },
    },
  }: SubjectStats): VNode | string =>
    value === null ? "–" : <span class={ok ? "good" : "bad"}>{`${format(value)} ${ok ? "✓" : "✗"}`}</span>;
  return [`${title} < ${format(limit)}`, cell, "number"];
}

export function Health({ watch }: { watch: Watch }): VNode {
  const subjects = subjectsOf(watch);
  const columns: Column<SubjectStats>[] = [
    [
      "Category or lock",
      ({ name, kind, mode }) => (
        <>
          {name} <small>{kind === "item" ? "category" : `lock in ${mode}`}</small>
        </>
      ),
    ],
    ["Calls", ({ recentCalls }) => count(recentCalls), "number"],
    ...NAMES.map((line) => columnOf(line, subjects[0]?.health[line].limit ?? 0)),
    ["Next stage", ({ nextStage }) => (nextStage ? <Pill label={stageOf(nextStage)} /> : "–"), "number"],
  ];
  return (
    <Card title="Health" stale={watch.stale} note={scopeOf(watch)}>
      <p class="quiet">Over the last 5 minutes. Each figure is that of the gateway where it is worst.</p>
      <Table rows={subjects} columns={columns} empty="No calls in the last 5 minutes." />
    </Card>
  );
}
