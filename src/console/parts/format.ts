const NO_VALUE = "–";

export function count(value: number | null): string {
  return value === null ? NO_VALUE : Math.round(value).toLocaleString("en-US");
}

/** A trickle is not shown as nothing. */
export function rate(value: number | null): string {
  return value !== null && value > 0 && value < 0.95 ? Math.max(0.1, value).toFixed(1) : count(value);
}

export function duration(ms: number | null): string {
  if (ms === null) return NO_VALUE;
  if (ms >= 7_200_000) return `${count(ms / 3_600_000)} h`;
  if (ms >= 120_000) return `${count(ms / 60_000)} min`;
  return ms >= 1000 ? `${(ms / 1000).toFixed(1)} s` : `${ms.toFixed(ms < 10 && ms % 1 ? 1 : 0)} ms`;
}

/** In the browser's time zone. */
export function time(at: string | null): string {
  return at === null ? NO_VALUE : new Date(at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "medium" });
}

export const plural = (value: number, noun: string): string => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
