import { StockgateError } from "../../ledger/errors.js";
import { type Query, query, write } from "./query.js";

// MySQL goes on with a SELECT whose client has gone. So it is told to stop each one itself, a little before the client
// would give up. A slow read then ends, and is not taken for a server that does not answer.

export const READ_TIMEOUT_MS = 5000;
const REPLY_MS = 500;
export const USUAL_READ_LIMIT_MS = READ_TIMEOUT_MS - REPLY_MS;

const SERVER_MS = "cast(unix_timestamp(now(3)) * 1000 as signed)";
const IS_SELECT = /^[\s(]*(select|with)\b/i;
/** The two clocks round differently. */
const ROUNDING_MS = 5;

export const restoreUsualLimit = write(`set max_execution_time = ${USUAL_READ_LIMIT_MS}`);

/** How long the SELECTs of one session may run. */
export class ReadLimit {
  /** Without `renewal`, the connection's own setting holds for each statement. */
  constructor(
    private readonly limitMs = USUAL_READ_LIMIT_MS,
    private readonly renewal: string | null = null,
    private readonly startedAt = performance.now(),
  ) {}

  /** For long work, whose SELECTs share the time. Several go in one round trip, so MySQL works out what is left. */
  static within(timeoutMs: number): Query<ReadLimit> {
    const limitMs = Math.floor(timeoutMs - REPLY_MS);
    const askedAt = performance.now();
    return query(`select ${SERVER_MS} as now`, (rows) => {
      const endsAt = (rows as [{ now: number }])[0].now + limitMs;
      return new ReadLimit(limitMs, `set max_execution_time = greatest(1, ${endsAt} - ${SERVER_MS})`, askedAt);
    });
  }

  /** What to send just before this statement, if anything. */
  renewalFor(statement: string): string | null {
    return this.renewal && IS_SELECT.test(statement) ? this.renewal : null;
  }

  /** For a statement that MySQL has stopped. Null if it is too early, and so a wait's own shorter limit did that. */
  overrun(): StockgateError | null {
    if (performance.now() - this.startedAt < this.limitMs - ROUNDING_MS) return null;
    const seconds = Math.ceil(this.limitMs / 1000);
    const message = `MySQL is answering, but a read needed more than its ${seconds} s and was stopped.`;
    return this.renewal
      ? new StockgateError("timeout", `${message} Try it at a quieter time, or give MySQL more memory.`)
      : new StockgateError("busy", `${message} Try again, or ask for less.`);
  }
}
