import type { Fleet, FleetGateway } from "stockgate";

/** Across a longer time between two readings, nobody knows when the calls came. */
const LONGEST_STEP_MS = 3500;
const SUCCESSES = ["ok", "committed", "replayed"];

export const isSuccess = (code: string): boolean => SUCCESSES.includes(code);

export type Outcome = { call: string; code: string; count: number; rate: number };

/** What one gateway did in a second, between two of its readings. `latencies` is by bucket. */
type Rates = { outcomes: Map<string, number>; latencies: number[] };
export type Member = FleetGateway & { rates: Rates | null };

/** Each is null where it is not known. */
export type Moment = Record<"sales" | "refused" | "medianMs" | "p99Ms", number | null>;
export const UNKNOWN: Moment = { sales: null, refused: null, medianMs: null, p99Ms: null };

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** By call and code. An order that was refused unread is a `busy` like any other to its buyer. */
function countsOf({ outcomes, ordersShed }: FleetGateway): Map<string, number> {
  const counts = new Map(outcomes.map(({ call, code, count }) => [`${call} ${code}`, count]));
  return ordersShed === 0 ? counts : counts.set("reserve busy", ordersShed + (counts.get("reserve busy") ?? 0));
}

/** A gateway that has only just started is compared with zero. */
function ratesOf(now: FleetGateway, before: Member | undefined): Rates | null {
  const stepMs = now.uptimeMs - (before?.uptimeMs ?? 0);
  if (stepMs === 0) return now.state === "live" ? (before?.rates ?? null) : null;
  if (stepMs < 0 || stepMs > LONGEST_STEP_MS) return null;
  const earlier = before && countsOf(before);
  const rate = (count: number, earlierCount = 0): number => ((count - earlierCount) * 1000) / stepMs;
  return {
    outcomes: new Map(Array.from(countsOf(now), ([key, count]) => [key, rate(count, earlier?.get(key))])),
    latencies: now.reserveLatency.counts.map((count, at) => rate(count, before?.reserveLatency.counts[at])),
  };
}

/** The fleet as if its gateways had served only this item, and had started when they began to count its calls. */
export function onlyItem({ scope, gateways }: Fleet, sku: string): Fleet {
  const narrowed = gateways.map((gateway) => {
    const item = gateway.items.find((each) => each.sku === sku);
    const { outcomes = [], reserveLatency = gateway.reserveLatency, watchedMs = 0 } = item ?? {};
    return { ...gateway, outcomes, reserveLatency, ordersShed: 0, uptimeMs: watchedMs };
  });
  return { scope, gateways: narrowed };
}

/** Rates are taken for each gateway apart, so one that joins, leaves or restarts makes no spike. */
export function membersOf({ gateways }: Fleet, before: readonly Member[]): Member[] {
  const known = new Map(before.map((member) => [member.id, member]));
  return gateways.map((gateway) => ({ ...gateway, rates: ratesOf(gateway, known.get(gateway.id)) }));
}

/** The most frequent now come first. */
export function outcomesOf(members: readonly Member[]): Outcome[] {
  const all = new Map<string, Outcome>();
  for (const member of members) {
    for (const [key, count] of countsOf(member)) {
      const [call = "", code = ""] = key.split(" ");
      const outcome = all.get(key) ?? { call, code, count: 0, rate: 0 };
      outcome.count += count;
      outcome.rate += member.rates?.outcomes.get(key) ?? 0;
      all.set(key, outcome);
    }
  }
  return [...all.values()].sort((a, b) => b.rate - a.rate || b.count - a.count);
}

/** Takes the values in a bucket to be evenly spread, as Prometheus does. */
function quantile(share: number, boundsMs: number[], counts: number[]): number | null {
  let rank = share * sum(counts);
  for (const [index, inBucket] of counts.entries()) {
    const from = boundsMs[index - 1] ?? 0;
    if (inBucket > 0 && rank <= inBucket) return from + ((boundsMs[index] ?? from) - from) * (rank / inBucket);
    rank -= inBucket;
  }
  return null;
}

export function momentOf(members: readonly Member[]): Moment {
  const measured = members.filter(({ rates }) => rates);
  // The sum of only some would look like a fall in sales.
  if (!measured[0] || members.some(({ state, rates }) => state === "live" && !rates)) return UNKNOWN;
  const reserves = outcomesOf(measured).filter(({ call }) => call === "reserve");
  const { boundsMs, counts } = measured[0].reserveLatency;
  const latencies = counts.map((_, at) => sum(measured.map(({ rates }) => rates?.latencies[at] ?? 0)));
  return {
    sales: sum(reserves.map(({ code, rate }) => (code === "ok" ? rate : 0))),
    refused: sum(reserves.map(({ code, rate }) => (isSuccess(code) ? 0 : rate))),
    medianMs: quantile(0.5, boundsMs, latencies),
    p99Ms: quantile(0.99, boundsMs, latencies),
  };
}
