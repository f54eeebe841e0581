import type { Engine } from "../../engine/engine.js";
import type { Result } from "../../ledger/command.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { WriteRequest } from "../../ledger/writers.js";
import type { Transaction } from "../../platform/mysql/user/caller-transaction.js";
import type { CallerRounds } from "./caller-rounds.js";
import { changeReservation, submitPurchase } from "./change-reservation.js";
import { toReserve } from "./commands/reserve.js";
import type { ReserveInput } from "./inputs.js";
import type { Change } from "./on-reservation.js";
import type { ReserveResult } from "./types.js";

/** How the caller's own rows get into the same commit. */
export type Way = { tx: Transaction } | { write: WriteRequest };

/** Sends each call on a reservation to the engine, or into the caller's own transaction. */
export class Reservations {
  constructor(
    private readonly engine: Engine,
    private readonly callerRounds: CallerRounds,
  ) {}

  reserve(input: ReserveInput, way: Way | null): Promise<ReserveResult> {
    const [command, waitMs] = [toReserve(input), input.waitMs ?? DEFAULT_WAIT_MS];
    if (way && "tx" in way) return this.callerRounds.submit(way.tx, command, waitMs);
    return submitPurchase(this.engine, way ? { ...command, ...way } : command, waitMs);
  }

  change<C extends Change>(id: string, change: C, way: Way | null): Promise<Result<C>> {
    if (way && "tx" in way) return this.callerRounds.change(way.tx, id, change, DEFAULT_WAIT_MS);
    return changeReservation<C>(this.engine, id, { ...change, ...way }, DEFAULT_WAIT_MS);
  }
}
