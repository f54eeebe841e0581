/** A "danger" puts one of Stockgate's promises at risk. "advice" costs speed, or concerns the user's own SQL. */
export type Finding = { severity: "danger" | "advice"; message: string; remedy: string };

export function danger(message: string, remedy: string): Finding {
  return { severity: "danger", message, remedy };
}

export function advice(message: string, remedy: string): Finding {
  return { severity: "advice", message, remedy };
}

const MAX_SKEW_MS = 1000;

/** The server read its clock at some moment of the round trip, so only a time outside that proves a difference. */
export async function checkClock(server: string, readClockMs: () => Promise<number>): Promise<Finding[]> {
  const askedAt = Date.now();
  const theirs = await readClockMs();
  const [aheadMs, behindMs] = [theirs - Date.now(), askedAt - theirs];
  const skewMs = Math.max(aheadMs, behindMs);
  if (skewMs <= MAX_SKEW_MS) return [];
  const difference = `${(skewMs / 1000).toFixed(1)} s ${aheadMs > 0 ? "ahead of" : "behind"}`;
  const message = `${server}'s clock is ${difference} this machine's. Holds and sale windows go by MySQL's clock, and jobs by each process's.`;
  return [advice(message, "Run NTP on every machine.")];
}
