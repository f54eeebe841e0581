import type { Engine } from "../engine/engine.js";
import type { FeedIndex } from "../features/feed/feed-index.js";
import { findByAnyId, type GetReservation, historyOf } from "../features/support/find.js";
import { pageOfPayBacks, settlePayment } from "../features/support/pay-backs.js";
import {
  type Matches,
  type PayBackPage,
  type PayBackQuery,
  payBackQuery,
  type SettleInput,
  type SettleResult,
  settleInput,
} from "../features/support/types.js";
import type { TypedEvent } from "../ledger/events.js";
import { parse } from "../ledger/parse.js";
import { key } from "../ledger/values.js";
import type { InFlight } from "./in-flight.js";

export interface SupportCalls {
  /** The reservation's events, oldest first, less those that have been pruned. Null for an unknown id. */
  history(id: string): Promise<TypedEvent[] | null>;
  /** The reservations that have this id, user, idempotency key or payment, each with its history. */
  find(text: string): Promise<Matches>;
  /** Every payment with no sale behind it, until it is settled. Pass a page's `next` as `after` for the following one. */
  toPayBack(query?: PayBackQuery | null): Promise<PayBackPage>;
  /** Notes that you have paid one back. Without `paymentId`, that is the reservation's own payment. */
  settle(id: string, input?: SettleInput | null): Promise<SettleResult>;
}

export function supportCalls(calls: InFlight, engine: Engine, index: FeedIndex, get: GetReservation): SupportCalls {
  return {
    history: (id) => calls.read(() => historyOf(index, get, parse(key, id, "id"))),
    find: (text) => calls.read(() => findByAnyId(index, get, parse(key, text, "text"))),
    toPayBack: (query) => calls.read(() => pageOfPayBacks(index, parse(payBackQuery, query ?? {}, "query"))),
    settle: (id, given) =>
      calls.write(async () => {
        const input = parse(settleInput, given ?? {}, "input");
        return settlePayment(index, engine, parse(key, id, "id"), input);
      }),
  };
}
