import type { Ledger } from "../../ledger/ledger.js";
import { tallyToChange } from "./entries.js";
import type { StoredQueue } from "./types.js";

/**
 * A room that has heard from nobody for a while may have been out of reach. Its users get time to poll again, or else
 * the quickest would get the turns. Returns whether that time has just begun.
 */
export function beginGraceIfSilent(ledger: Ledger, queue: StoredQueue): boolean {
  const [now, { absentAfterMs }, { heardAt, graceUntil }] = [Date.parse(ledger.now), queue, queue.tally.presence];
  const isSilent =
    absentAfterMs > 0 && queue.tally.counts.waiting > 0 && now - Math.max(heardAt, graceUntil) > absentAfterMs;
  if (isSilent) tallyToChange(ledger, queue).presence.graceUntil = now + absentAfterMs;
  return isSilent;
}

export function hearFromUser(ledger: Ledger, queue: StoredQueue): void {
  beginGraceIfSilent(ledger, queue);
  tallyToChange(ledger, queue).presence.heardAt = Date.parse(ledger.now);
}

export function isInGrace({ now }: Ledger, { tally }: StoredQueue): boolean {
  return Date.parse(now) < tally.presence.graceUntil;
}
