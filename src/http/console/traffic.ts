import type { Stats } from "stockgate";
import { startChart } from "./chart.js";
import { byId, cell, count, duration, emptyRow, make, numberCell, row, show } from "./dom.js";

export type ServiceStats = Stats & { ordersShed: number };

const SUCCESSES = ["ok", "committed", "replayed"];
const FAULTS = ["busy", "timeout", "deadlock", "version_conflict", "unavailable", "outcome_unknown", "internal"];

const addSales = startChart("sales-chart", count);
const addLatency = startChart("latency-chart", duration);
let previous: ServiceStats | undefined;

/** An order that was refused unread is a `busy` like any other to its buyer. */
function outcomesOf({
  outcomes,
  ordersShed,
}: ServiceStats): Map<string, { call: string; code: string; count: number }> {
  const byKey = new Map(outcomes.map(({ call, code, count }) => [`${call} ${code}`, { call, code, count }]));
  const busy = ordersShed + (byKey.get("reserve busy")?.count ?? 0);
  return busy === 0 ? byKey : byKey.set("reserve busy", { call: "reserve", code: "busy", count: busy });
}

/** Takes the values in a bucket to be evenly spread, as Prometheus does. */
function quantile(share: number, boundsMs: number[], counts: number[]): number | null {
  let rank = share * counts.reduce((sum, each) => sum + each, 0);
  for (const [index, inBucket] of counts.entries()) {
    const from = boundsMs[index - 1] ?? 0;
    if (inBucket > 0 && rank <= inBucket) return from + ((boundsMs[index] ?? from) - from) * (rank / inBucket);
    rank -= inBucket;
  }
  return null;
}

/** Rates and latencies are the difference between two readings of the same process. */
export function showTraffic(stats: ServiceStats): void {
  const before = previous?.startedAt === stats.startedAt && previous.at < stats.at ? previous : undefined;
  previous = stats;
  const at = Date.parse(stats.at);
  const earlier = before && outcomesOf(before);
  const outcomes = Array.from(outcomesOf(stats), ([key, outcome]) => ({
    ...outcome,
    rate: before ? ((outcome.count - (earlier?.get(key)?.count ?? 0)) * 1000) / (at - Date.parse(before.at)) : 0,
  })).sort((left, right) => right.count - left.count);

  const rows = outcomes.map(({ call, code, rate, count: total }) => {
    const tone = SUCCESSES.includes(code) ? "good" : FAULTS.includes(code) ? "bad" : "warn";
    return row(cell(call), make("td", tone, code), numberCell(before ? count(rate) : "–"), numberCell(count(total)));
  });
  show(byId("outcomes"), ...(rows.length > 0 ? rows : [emptyRow("No calls yet.", 4)]));
  if (!before) return;

  const rateOf = (matches: (code: string) => boolean): number =>
    outcomes.reduce((sum, { call, code, rate }) => (call === "reserve" && matches(code) ? sum + rate : sum), 0);
  const [sales, refused] = [rateOf((code) => code === "ok"), rateOf((code) => !SUCCESSES.includes(code))];
  show(byId("sales"), count(sales));
  show(byId("refused"), count(refused));
  addSales(at, [sales, refused]);

  const { boundsMs, counts } = stats.reserveLatency;
  const added = counts.map((each, index) => each - (before.reserveLatency.counts[index] ?? 0));
  const [median, p99] = [quantile(0.5, boundsMs, added), quantile(0.99, boundsMs, added)];
  show(byId("median"), median === null ? "–" : duration(median));
  show(byId("p99"), p99 === null ? "–" : duration(p99));
  addLatency(at, [median, p99]);
}
