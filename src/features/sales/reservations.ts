import type { Engine } from "../../engine/engine.js";
import type { Result } from "../../ledger/command.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { WriteRequest } from "../../ledger/writers.js";
import type { Transaction } from "../../platform/mysql/user/caller-transaction.js";
import type { CallerRounds } from "./caller-rounds.js";
import { changeReservation, submitPurchase } from "./change-reservation.js";
import { onItemsWon, type Reserve, toReserve } from "./commands/reserve.js";
import type { ReserveInput } from "./inputs.js";
import type { Change } from "./on-reservation.js";
import type { StoredReservation } from "./reservation.js";
import { RESERVATIONS_BY_KEY } from "./storage/rows.js";
import type { ReserveResult } from "./types.js";

/** How the caller's own rows get into the same commit. */
export type Way = { tx: Transaction } | { write: WriteRequest };

/** Sends each call on a reservation to the engine, or into the caller's own transaction. */
export class Reservations {
  constructor(
    private readonly engine: Engine,
    private readonly callerRounds: CallerRounds,
  ) {}

  async reserve(input: ReserveInput, way: Way | null): Promise<ReserveResult> {
    const [command, waitMs] = [toReserve(input), input.waitMs ?? DEFAULT_WAIT_MS];
    const result = await this.submit(command, way, waitMs);
    if (result.ok || result.code !== "unknown_item") return result;
    // The key may have won before an archive took the sku away, and a refusal would say that nothing was sold.
    const { found } = await this.engine.ports.store.read([], [{ index: RESERVATIONS_BY_KEY, keys: [command] }]);
    const earlier = found[0]?.rows[0] as StoredReservation | undefined;
    const retry = earlier && onItemsWon(command, earlier);
    return retry ? this.submit(retry, way, waitMs) : result;
  }

  private submit(command: Reserve, way: Way | null, waitMs: number): Promise<ReserveResult> {
    if (way && "tx" in way) return this.callerRounds.submit(way.tx, command, waitMs);
    return submitPurchase(this.engine, way ? { ...command, ...way } : command, waitMs);
  }

  change<C extends Change>(id: string, change: C, way: Way | null): Promise<Result<C>> {
    if (way && "tx" in way) return this.callerRounds.change(way.tx, id, change, DEFAULT_WAIT_MS);
    return changeReservation<C>(this.engine, id, { ...change, ...way }, DEFAULT_WAIT_MS);
  }
}
