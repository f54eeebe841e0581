// Plain JavaScript, as is all that a measured process loads, so that no compiler adds to its time or memory.
import { drive } from "../../dist/tools/rehearsal/drive.js";
import { Latencies } from "../../dist/tools/rehearsal/latencies.js";

/**
 * Keeps `callers` calls in flight. Only those that end in the measured span, after the warm-up, are timed. Each counts
 * towards the rate by the share of its time that lies in the span, since a round ends thousands of calls at once.
 */
export async function measure(call, { callers, perSecond, warmUpMs, measureMs }) {
  const fromMs = performance.now() + warmUpMs;
  const untilMs = fromMs + measureMs;
  const latencies = new Latencies();
  let done = 0;
  const calls = await drive(
    { callers, perSecond, untilMs, visits: Number.POSITIVE_INFINITY },
    async (index, dueAtMs) => {
      await call(index);
      const now = performance.now();
      if (now >= fromMs && now < untilMs) latencies.add(now - dueAtMs);
      const insideMs = Math.min(now, untilMs) - Math.max(dueAtMs, fromMs);
      if (insideMs > 0) done += insideMs / (now - dueAtMs);
    },
  );
  const figures = latencies.take();
  return { calls, perSecond: (done * 1000) / measureMs, ...figures };
}

/** A prime, and more than any run has buyers. */
export const USERS = 16_777_259;

/** A different user for each index, scattered as a real crowd's ids are. */
export const userOf = (index) => (index * 1_000_003) % USERS;

export function won(result) {
  if (!result.ok) throw new Error(result.message);
  return result.reservation;
}
