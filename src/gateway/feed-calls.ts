import type { ConsumerCallback } from "../features/feed/consumer.js";
import type {
  ConsumeOptions,
  ConsumerId,
  ConsumerStatus,
  ResendInput,
  SetAsidePage,
} from "../features/feed/consumers.js";
import type { EventPaging } from "../features/feed/inputs.js";
import type { Given } from "../ledger/parse.js";
import type { AnySchema } from "../platform/mysql/user/user-drizzle.js";

export type RunningConsumer = {
  /** Resolves once the batch under way has ended. The cursor stays. */
  stop(): Promise<void>;
};

export interface Consume<Schema extends AnySchema> {
  /**
   * Gives every event to the callback, in order and in batches, and commits its writes through `tx` with the name's
   * cursor. One process at a time runs a name. A batch that throws is tried again, and is never skipped.
   */
  consume(name: string, callback: ConsumerCallback<Schema>, options?: ConsumeOptions | null): RunningConsumer;
}

export interface FeedCalls {
  readonly consumers: {
    /** Every consumer and webhook of the database, with how far behind it is and its last failure. */
    list(): Promise<ConsumerStatus[]>;
    /** Forgets a cursor, and what a webhook has set aside. A process that still runs the name stops doing so. */
    remove(name: string, kind?: ConsumerId["kind"] | null): Promise<{ removed: boolean }>;
  };

  readonly webhooks: {
    /** The events that a webhook has given up on, oldest first. */
    listSetAside(name: string, query?: EventPaging | null): Promise<SetAsidePage>;
    /** Has these, or all of them, sent again by whichever process runs the webhook. */
    resend(name: string, input?: Given<ResendInput> | null): Promise<{ resending: number }>;
  };
}
