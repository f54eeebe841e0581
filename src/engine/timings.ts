// How long a process may be silent before the others go on without it. These depend on each other, and
// test/engine/timings.test.ts holds them to the order that selling needs.

/** MySQL ends a transaction whose client has been silent for this long, so a frozen process loses its locks. */
export const SILENCE_LIMIT_SECONDS = 3;
export const SILENCE_LIMIT_MS = SILENCE_LIMIT_SECONDS * 1000;
/** A slow callback shows life this often, so that MySQL does not take it for frozen. */
export const HEARTBEAT_EVERY_MS = SILENCE_LIMIT_MS / 6;
/** After a hold this long, MySQL may have ended the transaction for its silence without our having heard yet. */
export const LONG_HOLD_MS = SILENCE_LIMIT_MS - HEARTBEAT_EVERY_MS;
/** For finding out what a silent owner has done. A frozen one keeps its locks for most of this. */
export const DOUBT_WAIT_MS = SILENCE_LIMIT_MS + 1000;
/** For finding out what became of a COMMIT. MySQL must have time to end a transaction whose COMMIT never arrived. */
export const OUTCOME_WAIT_MS = SILENCE_LIMIT_MS + 2000;

/** A gate in Redis opens by itself this long after its holder's last word. */
export const LEASE_MS = 1000;
export const RENEW_EVERY_MS = 0.3 * LEASE_MS;
/** Covers a lost wake-up and a lapsed lease. */
export const POLL_EVERY_MS = 50;
/** A waiter's place lapses unless a poll renews it, so a dead process drops out. */
export const PLACE_MS = 8 * POLL_EVERY_MS;

/** The sender takes its calls back from a silent owner as that owner's gates open. So long do sales stall when one dies. */
export const TAKE_BACK_AFTER_MS = LEASE_MS;
/** How long an owner has to decide a call. The rest is for the clocks' rounding and for an answer that is on its way. */
export const FENCE_MS = TAKE_BACK_AFTER_MS - 200;
export const ANNOUNCE_EVERY_MS = 200;
/** An owner that has missed three announcements counts as gone. */
export const BELIEVE_FOR_MS = 3.5 * ANNOUNCE_EVERY_MS;
/** An owner that has left a call unanswered is not trusted with more for this long. */
export const SHUN_MS = 10_000;
