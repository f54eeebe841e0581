import type { ChangeCommand } from "../domain/commands.js";
import type { ReserveInput } from "../domain/inputs.js";
import { type StoredReservation, toReservation } from "../domain/records.js";
import { unknownReservation } from "../domain/refusals.js";
import { mergeLines } from "../domain/routing.js";
import type { Reservation, ReservationResult } from "../domain/types.js";
import { DEFAULT_HOLD_MS, DEFAULT_WAIT_MS } from "../domain/values.js";
import type { ReservationFinder } from "./reservation-finder.js";
import type { WritePath } from "./write-path.js";

/** A reservation's user and items never change, so an unlocked read is enough to know which rows to lock. */
export function changeOf(
  kind: ChangeCommand["kind"],
  { id, userId, lines }: StoredReservation,
  paymentId: string | null = null,
): ChangeCommand {
  return { kind, reservationId: id, userId, lines, paymentId };
}

/** Turns valid input into commands. */
export class Reservations {
  constructor(
    private readonly writePath: WritePath,
    private readonly finder: ReservationFinder,
  ) {}

  reserve(input: ReserveInput): Promise<ReservationResult> {
    return this.writePath.submit(
      {
        kind: "reserve",
        userId: String(input.userId),
        idempotencyKey: input.idempotencyKey,
        lines: mergeLines(input.lines),
        holdMs: input.holdMs ?? DEFAULT_HOLD_MS,
        confirm: input.confirm ?? false,
        paymentId: input.paymentId ?? null,
        // A copy, since the caller may change theirs while the call waits.
        metadata: input.metadata ? JSON.parse(JSON.stringify(input.metadata)) : null,
      },
      input.waitMs ?? DEFAULT_WAIT_MS,
    );
  }

  async change(kind: "confirm" | "release", id: string, paymentId: string | null): Promise<ReservationResult> {
    const stored = await this.finder.find(id);
    return stored ? this.writePath.submit(changeOf(kind, stored, paymentId), DEFAULT_WAIT_MS) : unknownReservation();
  }

  async get(id: string): Promise<Reservation | null> {
    const stored = await this.finder.find(id);
    return stored && toReservation(stored);
  }
}
