import { type Change, changeOf, type Refund, type ReserveCommand } from "../domain/commands.js";
import type { RefundInput, ReserveInput } from "../domain/inputs.js";
import { toReservation } from "../domain/records.js";
import { unknownReservation } from "../domain/refusals.js";
import { mergeLines } from "../domain/routing.js";
import type { Reservation, ReservationResult } from "../domain/types.js";
import { DEFAULT_HOLD_MS, DEFAULT_WAIT_MS } from "../domain/values.js";
import type { Transaction } from "../mysql/caller-transaction.js";
import type { CallerRounds } from "./caller-rounds.js";
import type { ReservationFinder } from "./reservation-finder.js";
import type { WritePath } from "./write-path.js";

export function toRefund({ idempotencyKey, lines, restock }: RefundInput): Refund {
  const wanted = lines ? mergeLines(lines).map(({ sku, quantity }) => ({ sku, quantity })) : null;
  return { kind: "refund", idempotencyKey, wanted, restock: restock ?? true };
}

/** Turns valid input into commands, for the write path or for the caller's own transaction. */
export class Reservations {
  constructor(
    private readonly writePath: WritePath,
    private readonly finder: ReservationFinder,
    private readonly callerRounds: CallerRounds,
  ) {}

  reserve(input: ReserveInput, tx: Transaction | null): Promise<ReservationResult> {
    const command: ReserveCommand = {
      kind: "reserve",
      userId: String(input.userId),
      idempotencyKey: input.idempotencyKey,
      lines: mergeLines(input.lines),
      holdMs: input.holdMs ?? DEFAULT_HOLD_MS,
      confirm: input.confirm ?? false,
      paymentId: input.paymentId ?? null,
      // A copy, since the caller may change theirs while the call waits.
      metadata: input.metadata ? JSON.parse(JSON.stringify(input.metadata)) : null,
    };
    const waitMs = input.waitMs ?? DEFAULT_WAIT_MS;
    return tx ? this.callerRounds.reserve(tx, command, waitMs) : this.writePath.submit(command, waitMs);
  }

  async change(id: string, change: Change, tx: Transaction | null): Promise<ReservationResult> {
    if (tx) return this.callerRounds.change(tx, id, change);
    const stored = await this.finder.find(id);
    return stored ? this.writePath.submit(changeOf(stored, change), DEFAULT_WAIT_MS) : unknownReservation();
  }

  async get(id: string): Promise<Reservation | null> {
    const stored = await this.finder.find(id);
    return stored && toReservation(stored);
  }
}
