import { validate as isUuid } from "uuid";
import type { Engine } from "../../engine/engine.js";
import { Finder } from "../../engine/finder.js";
import type { Result } from "../../ledger/command.js";
import { StockgateError } from "../../ledger/errors.js";
import { toStockgateError } from "../../ledger/failure.js";
import type { Change } from "./on-reservation.js";
import { changeOf } from "./on-reservation.js";
import { unknownReservation } from "./refusals.js";
import type { StoredReservation } from "./reservation.js";
import { RESERVATIONS } from "./storage/rows.js";

const finders = new WeakMap<Engine, Finder<StoredReservation>>();

/** Whoever asks an engine's store at the same time shares a read. */
function finderOf(engine: Engine): Finder<StoredReservation> {
  const { clock, store } = engine.ports;
  const findAll = async (ids: string[]): Promise<StoredReservation[]> => {
    const { found } = await store.read([], [{ index: RESERVATIONS, keys: ids.map((id) => ({ id })) }]);
    return found[0]?.rows as StoredReservation[];
  };
  const finder = finders.get(engine) ?? new Finder(clock, findAll, ({ id }) => id, engine.maxWaiting);
  finders.set(engine, finder);
  return finder;
}

/** A read without locks tells which rows to lock. The round notices if the reservation has been amended since. */
export async function changeReservation<C extends Change>(
  engine: Engine,
  id: string,
  change: C,
  waitMs: number,
): Promise<Result<C>> {
  const found = isUuid(id) ? await finderOf(engine).find(id.toLowerCase()).catch(toStockgateError) : null;
  if (found && !(found instanceof StockgateError))
    return engine.submit(changeOf(found, change), waitMs) as Promise<Result<C>>;
  const outcome = found ?? unknownReservation();
  engine.ports.observer.onAnswer({ command: change, claims: [] }, outcome, 0);
  if (outcome instanceof StockgateError) throw outcome;
  return outcome as Result<C>;
}
