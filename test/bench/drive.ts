/** Keeps `callers` calls in flight. Only those that end in the measured span, after the warm-up, count. */
export async function drive(sell, { callers, warmUpMs, measureMs }) {
  const from = performance.now() + warmUpMs;
  const until = from + measureMs;
  const latencies = [];
  let sales = 0;
  await Promise.all(
    Array.from({ length: callers }, async () => {
      for (let now = performance.now(); now < until; ) {
        const startedAt = now;
        await sell(sales++);
        now = performance.now();
        if (now >= from && now < until) latencies.push(now - startedAt);
      }
    }),
  );
  latencies.sort((a, b) => a - b);
  const percentile = (share) => latencies[Math.ceil(latencies.length * share) - 1];
  const perSecond = (latencies.length * 1000) / measureMs;
  return { sales, perSecond, p50: percentile(0.5), p90: percentile(0.9), p99: percentile(0.99) };
}
