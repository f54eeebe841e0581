/** What one buyer saw of the queue. All times but `grantedUntil` are on the `performance` clock. */
export type Wait = {
  joinSentAt: number;
  joinAnsweredAt: number;
  /** When they last asked and were told to wait. */
  waitingAt: number;
  /** Every turn is as long, so this is in the order of granting. Infinity without a turn, as is the next. */
  grantedUntil: number;
  turnSeenAt: number;
  /** They polled on time throughout, so the queue had no right to pass them over. */
  wasPresent: boolean;
};

/** How many who were present saw their turn go first to somebody who joined only after they had their place. */
export function countOvertaken(waits: readonly Wait[]): number {
  const later = waits.toSorted((a, b) => a.joinSentAt - b.joinSentAt);
  const present = waits.filter(({ wasPresent }) => wasPresent).sort((a, b) => b.joinAnsweredAt - a.joinAnsweredAt);
  let [overtaken, firstGrantedUntil, firstSeenAt] = [0, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (const { joinAnsweredAt, waitingAt, grantedUntil } of present) {
    while ((later.at(-1)?.joinSentAt ?? 0) > joinAnsweredAt) {
      const behind = later.pop() as Wait;
      firstGrantedUntil = Math.min(firstGrantedUntil, behind.grantedUntil);
      firstSeenAt = Math.min(firstSeenAt, behind.turnSeenAt);
    }
    if (Number.isFinite(grantedUntil) ? firstGrantedUntil < grantedUntil : firstSeenAt < waitingAt) overtaken += 1;
  }
  return overtaken;
}
