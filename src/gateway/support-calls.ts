import { validate as isUuid } from "uuid";
import type { TypedEvent } from "../domain/events.js";
import { parse } from "../domain/parse.js";
import { unknownReservation } from "../domain/refusals.js";
import * as rules from "../domain/support.js";
import { key } from "../domain/values.js";
import type { Engine } from "../engine/engine.js";
import type { Pace } from "../feed/pace.js";
import { findByAnyId, type GetReservation, historyOf } from "../support/find.js";
import { pageOfPayBacks, settle } from "../support/pay-backs.js";
import type { InFlight } from "./in-flight.js";

export interface SupportCalls {
  /** The reservation's events, oldest first, less those that have been pruned. Null for an unknown id. */
  history(id: string): Promise<TypedEvent[] | null>;
  /** The reservations that have this id, user, idempotency key or payment, each with its history. */
  find(text: string): Promise<rules.Matches>;
  /** Every payment with no sale behind it, until it is settled. Pass a page's `next` as `after` for the following one. */
  toPayBack(query?: rules.PayBackQuery | null): Promise<rules.PayBackPage>;
  /** Notes that you have paid one back. Without `paymentId`, that is the reservation's own payment. */
  settle(id: string, input?: rules.SettleInput | null): Promise<rules.SettleResult>;
}

export function supportCalls(calls: InFlight, engine: Engine, pace: Pace, get: GetReservation): SupportCalls {
  return {
    history: (id) => calls.read(() => historyOf(pace, get, parse(key, id, "id"))),
    find: (text) => calls.read(() => findByAnyId(pace, get, parse(key, text, "text"))),
    toPayBack: (query) => calls.read(() => pageOfPayBacks(pace, parse(rules.payBackQuery, query ?? {}, "query"))),
    settle: (id, given) =>
      calls.write(async () => {
        const input = parse(rules.settleInput, given ?? {}, "input");
        return isUuid(parse(key, id, "id")) ? settle(pace, engine, id.toLowerCase(), input) : unknownReservation();
      }),
  };
}
