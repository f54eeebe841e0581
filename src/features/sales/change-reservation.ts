import { validate as isUuid } from "uuid";
import type { Engine } from "../../engine/engine.js";
import { Finder } from "../../engine/finder.js";
import type { Command, Result, Routed } from "../../ledger/command.js";
import { StockgateError } from "../../ledger/errors.js";
import { toStockgateError } from "../../ledger/failure.js";
import type { Reserve } from "./commands/reserve.js";
import type { Change, Route } from "./on-reservation.js";
import { changeOf } from "./on-reservation.js";
import { unknownReservation } from "./refusals.js";
import type { StoredReservation } from "./reservation.js";
import { routedLines } from "./seat-lines.js";
import { RESERVATIONS } from "./storage/rows.js";

/** Twice as many are kept, at about 200 bytes each. */
const HOLDS_IN_A_GENERATION = 65_536;

/** Tells which rows a change of a reservation must lock. A round notices if that is out of date. */
class Routes {
  private readonly finder: Finder<StoredReservation>;
  /** The holds that were made here, so that paying one need not read it twice. */
  private recent = new Map<string, Route>();
  private older = new Map<string, Route>();

  constructor({ ports: { clock, store }, maxWaiting }: Engine) {
    const findAll = async (ids: string[]): Promise<StoredReservation[]> => {
      const { found } = await store.read([], [{ index: RESERVATIONS, keys: ids.map((id) => ({ id })) }]);
      return found[0]?.rows as StoredReservation[];
    };
    this.finder = new Finder(clock, findAll, ({ id }) => id, maxWaiting);
  }

  readonly remember = (answer: Result<Reserve>, { claims }: Routed): void => {
    if (!answer.ok || answer.replayed || answer.reservation.status !== "held") return;
    if (this.recent.size === HOLDS_IN_A_GENERATION) [this.older, this.recent] = [this.recent, new Map()];
    const { id, userId, lines } = answer.reservation;
    // An owner may have chosen an item that did not exist yet when the call was routed here.
    if (lines.every(({ sku }) => claims.some(({ item }) => item.sku === sku && item.ended !== "archived")))
      this.recent.set(id, { id, userId, lines: routedLines(lines, claims) });
  };

  /** Once only, since most holds are changed once. */
  recall(id: string): Route | undefined {
    const generation = this.recent.has(id) ? this.recent : this.older;
    const known = generation.get(id);
    generation.delete(id);
    return known;
  }

  async find(id: string): Promise<Route | null> {
    return isUuid(id) ? this.finder.find(id.toLowerCase()) : null;
  }
}

const routes = new WeakMap<Engine, Routes>();

function routesOf(engine: Engine): Routes {
  if (!routes.has(engine)) routes.set(engine, new Routes(engine));
  return routes.get(engine) as Routes;
}

export function submitPurchase(engine: Engine, command: Reserve & Command, waitMs: number): Promise<Result<Reserve>> {
  return engine.submit<Reserve>(command, waitMs, routesOf(engine).remember);
}

export function changeReservation<C extends Change>(
  engine: Engine,
  id: string,
  change: C,
  waitMs: number,
): Promise<Result<C>> {
  const submit = (route: Route): Promise<Result<C>> =>
    engine.submit(changeOf(route, change), waitMs) as Promise<Result<C>>;
  const known = routesOf(engine).recall(id);
  if (known) return submit(known);
  return routesOf(engine)
    .find(id)
    .catch(toStockgateError)
    .then((found) => {
      if (found && !(found instanceof StockgateError)) return submit(found);
      const outcome = found ?? unknownReservation();
      engine.ports.observer.onAnswer({ command: change, claims: [] }, outcome, 0);
      if (outcome instanceof StockgateError) throw outcome;
      return outcome as Result<C>;
    });
}
