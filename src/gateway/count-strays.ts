import type { Meter } from "../diagnostics/meter.js";
import type { Command } from "../domain/commands.js";
import type { StockgateError } from "../domain/errors.js";
import type { ReservationResult } from "../domain/types.js";
import type { Catalog } from "../inventory/catalog.js";
import { toStockgateError } from "../mysql/failure.js";

type Watched = { call: Command["kind"]; inOwnTransaction: boolean; sku?: string | undefined };

/**
 * Counts the answers that the write path never sees: those in a caller's own transaction, and those to a change whose
 * reservation could not be read. Returns `answer` as it is.
 */
export function countStrays(
  meter: Meter,
  catalog: Catalog,
): (watched: Watched, answer: Promise<ReservationResult>) => Promise<ReservationResult> {
  return ({ call, inOwnTransaction, sku: asked }, answer) => {
    const startedAt = performance.now();
    const count = async (outcome: ReservationResult | StockgateError): Promise<void> => {
      const elapsedMs = performance.now() - startedAt;
      const sku = "reservation" in outcome ? outcome.reservation.lines[0]?.sku : asked;
      // The call has just put its item in the catalog's cache.
      const items = await catalog.settingsOf(sku ? [sku] : []).catch(() => null);
      meter.countCall(call, items?.get(sku ?? ""), outcome, elapsedMs);
    };
    answer.then(
      (result) => {
        if (inOwnTransaction || (!result.ok && result.code === "unknown_reservation")) void count(result);
      },
      (error) => {
        if (!meter.hasCounted(error)) void count(toStockgateError(error));
      },
    );
    return answer;
  };
}
