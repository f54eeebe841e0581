export const PERIODS = ["hour", "day"] as const;
export type Period = (typeof PERIODS)[number];

const MINUTE_MS = 60_000;
/** No change of the clocks makes a day this long. */
const LONGEST_MINUTES = 48 * 60;

const LABELS: Record<Period, Intl.DateTimeFormatOptions> = {
  day: { dateStyle: "short" },
  // The offset tells apart the two hours that have one name when the clocks go back.
  hour: { day: "numeric", hour: "numeric", timeZoneName: "longOffset" },
};

export function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return true;
  } catch {
    return false;
  }
}

/**
 * Gives the moment at which a time's hour or day began in the zone. It searches for the first minute with the same
 * label, since a day may have 23 or 25 hours, or no midnight.
 */
export function periodStarts(per: Period, timeZone: string): (ms: number) => number {
  const { format } = new Intl.DateTimeFormat("en", { ...LABELS[per], timeZone });
  const labelOf = (minute: number): string => format(minute * MINUTE_MS);
  // Times come nearly in order, so most are in the period of the one before.
  let known = { label: "", first: 0, last: Number.NEGATIVE_INFINITY };
  return (ms) => {
    const minute = Math.floor(ms / MINUTE_MS);
    if (minute >= known.first && minute <= known.last) return known.first * MINUTE_MS;
    const label = labelOf(minute);
    let [before, first] = [minute - LONGEST_MINUTES, minute];
    if (label === known.label && known.first > before && known.first < minute) first = known.first;
    else {
      while (first - before > 1) {
        const middle = Math.floor((before + first) / 2);
        if (labelOf(middle) === label) first = middle;
        else before = middle;
      }
    }
    known = { label, first, last: minute };
    return first * MINUTE_MS;
  };
}
