import type { VNode } from "preact";
import { isSuccess, type Outcome, outcomesOf, UNKNOWN } from "../data/traffic.js";
import type { Watch } from "../data/watch-fleet.js";
import { Card, Figure, type Label } from "../parts/card.js";
import { Chart } from "../parts/chart.js";
import { count, duration, plural, rate } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";

const FAULTS = ["busy", "timeout", "deadlock", "version_conflict", "unavailable", "outcome_unknown", "internal"];

/** Whose figures these are. */
export function scopeOf({ scope, members }: Watch): Label {
  if (scope === null) return ["plain", "Reading…"];
  if (scope === "process") return [members[0]?.breaker ? "warn" : "plain", "This process only"];
  const open = members.filter(({ state }) => state !== "closed");
  const live = open.filter(({ state }) => state === "live").length;
  const all = plural(open.length, "gateway");
  return live < open.length ? ["warn", `${live} of ${all}`] : ["plain", all];
}

const toneOf = (code: string): string => (isSuccess(code) ? "good" : FAULTS.includes(code) ? "bad" : "warn");

export function Traffic({ watch }: { watch: Watch }): VNode {
  const { stale, points, members } = watch;
  const now = points.at(-1) ?? UNKNOWN;
  const shared = { stale, note: scopeOf(watch), class: "third" };
  const columns: Column<Outcome>[] = [
    ["Call", ({ call }) => call],
    ["Code", ({ code }) => <span class={toneOf(code)}>{code}</span>],
    ["Per second", (outcome) => rate(now.sales === null ? null : outcome.rate), "number"],
    ["Total", (outcome) => count(outcome.count), "number"],
  ];
  return (
    <>
      <Card title="Sales per second" {...shared}>
        <dl class="headline">
          <Figure label="won">{rate(now.sales)}</Figure>
          <Figure label="refused">{rate(now.refused)}</Figure>
        </dl>
        <Chart label="Sales and refusals, last 5 minutes" points={points} lines={["sales", "refused"]} format={count} />
      </Card>
      <Card title="Latency of reserve" {...shared}>
        <dl class="headline">
          <Figure label="median">{duration(now.medianMs)}</Figure>
          <Figure label="p99">{duration(now.p99Ms)}</Figure>
        </dl>
        <Chart label="Median and p99, last 5 minutes" points={points} lines={["medianMs", "p99Ms"]} format={duration} />
      </Card>
      <Card title="Outcomes" {...shared}>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it. */}
        <div class="outcomes" tabIndex={0}>
          <Table rows={outcomesOf(members)} columns={columns} empty={watch.scope ? "No calls yet." : ""} />
        </div>
      </Card>
    </>
  );
}
