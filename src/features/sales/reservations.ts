import type { Engine } from "../../engine/engine.js";
import type { Result } from "../../ledger/command.js";
import { invalidRequest, StockgateError } from "../../ledger/errors.js";
import type { Items } from "../../ledger/routing.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { WriteRequest } from "../../ledger/writers.js";
import type { Transaction } from "../../platform/mysql/user/caller-transaction.js";
import { rowKeyOf } from "../items/keyed.js";
import { seatsPerUnit } from "../items/pools.js";
import { ITEMS, REQUESTS, type StoredItem } from "../items/tables.js";
import type { CallerRounds } from "./caller-rounds.js";
import { changeReservation, submitPurchase } from "./change-reservation.js";
import type { toAmend, toExchange } from "./commands/amend.js";
import { onItemsWon, type Reserve, toReserve } from "./commands/reserve.js";

import type { AmendInput, Line, ReserveInput } from "./inputs.js";
import type { Identities } from "./limits.js";
import { hashIdentities } from "./limits.js";
import type { Change } from "./on-reservation.js";
import type { StoredReservation } from "./reservation.js";
import { RESERVATIONS_BY_KEY } from "./storage/rows.js";
import type { AmendResult, ReserveResult } from "./types.js";

/** How the caller's own rows get into the same commit. */
export type Way = { tx: Transaction } | { write: WriteRequest };

const namesSeats = ({ lines }: { lines: Line[] }): boolean => lines.some(({ units }) => units);

/** Any other error is thrown again. */
function ifInvalid(error: unknown): StockgateError {
  if (error instanceof StockgateError && error.code === "invalid_request") return error;
  throw error;
}

/** `eachOf` gives the seats of one unit of an item. */
function withSeatsCounted<Input extends { lines: Line[] }>(input: Input, eachOf: (sku: string) => number): Input {
  const lines = input.lines.map((line, at) => {
    if (!line.units) return line;
    const each = eachOf(line.sku as string);
    const quantity = line.units.length / each;
    if (Number.isInteger(quantity) && quantity === (line.quantity ?? quantity)) return { ...line, quantity };
    throw invalidRequest(`lines[${at}].quantity`, `must be a whole number from 1, with ${each} of units for each`);
  });
  return { ...input, lines };
}

/** Sends each call on a reservation to the engine, or into the caller's own transaction. */
export class Reservations {
  constructor(
    private readonly engine: Engine,
    private readonly callerRounds: CallerRounds,
    private readonly secret: Buffer,
  ) {}

  reserve(input: ReserveInput, way: Way | null): Promise<ReserveResult> {
    return namesSeats(input) ? this.reserveSeats(input, way) : this.reserveCounted(input, way);
  }

  private async reserveSeats(input: ReserveInput, way: Way | null): Promise<ReserveResult> {
    const outcome = await this.countSeats(input, (counted) => this.reserveCounted(counted, way)).catch(ifInvalid);
    const isInvalid = outcome instanceof StockgateError;
    if (!isInvalid && (outcome.ok || outcome.code !== "key_reused")) return outcome;
    // A retry counts its seats as the first call did, though the item may have other pools by now, or be archived.
    const earlier = await this.findByKey(input);
    if (!earlier) return isInvalid ? Promise.reject(outcome) : outcome;
    const eachOf = (sku: string): number => {
      const line = (earlier.firstLines ?? earlier.lines).find((each) => each.sku === sku && each.units);
      return line?.units ? line.units.length / line.quantity : 1;
    };
    try {
      return this.reserveCounted(withSeatsCounted(input, eachOf), way);
    } catch {
      // Its seats make no whole units that way, so it is no retry.
      return isInvalid ? Promise.reject(outcome) : outcome;
    }
  }

  private async findByKey({ userId, idempotencyKey }: ReserveInput): Promise<StoredReservation | undefined> {
    const keys = [{ userId: String(userId), idempotencyKey }];
    const { found } = await this.engine.ports.store.read([], [{ index: RESERVATIONS_BY_KEY, keys }]);
    return found[0]?.rows[0] as StoredReservation | undefined;
  }

  private async reserveCounted(input: ReserveInput, way: Way | null): Promise<ReserveResult> {
    const [command, waitMs] = [toReserve(input, this.hash(input.identities)), input.waitMs ?? DEFAULT_WAIT_MS];
    const result = await this.submit(command, way, waitMs);
    if (result.ok || result.code !== "unknown_item") return result;
    // The key may have won before an archive took the sku away, and a refusal would say that nothing was sold.
    const earlier = await this.findByKey(input);
    const retry = earlier && onItemsWon(command, earlier, await this.findArchivedChoices(earlier));
    return retry ? this.submit(retry, way, waitMs) : result;
  }

  /** Of the first request's lines that the cart no longer has, and that kept no item's id. */
  private async findArchivedChoices({
    lines,
    firstLines,
  }: StoredReservation): Promise<{ sku: string; itemId: number }[]> {
    const skus = (firstLines ?? [])
      .flatMap(({ sku, anyOf, itemId }) => (itemId === 0 ? [anyOf ?? [sku]] : []))
      .filter((choices) => !lines.some(({ sku }) => choices.includes(sku)))
      .flat();
    if (skus.length === 0) return [];
    const equal = { sku: skus, ended: ["archived"] };
    const scan = { name: "archived", equal, orderBy: ["id"], limit: Number.MAX_SAFE_INTEGER };
    const { found } = await this.engine.ports.store.read([], [{ index: ITEMS, keys: [], scan }]);
    return ((found[0]?.rows ?? []) as StoredItem[]).map(({ sku, id }) => ({ sku, itemId: id }));
  }

  hash(identities: Identities | null | undefined): string[] | null {
    return hashIdentities(this.secret, identities);
  }

  /** Amends a hold, or exchanges a sale. */
  replaceCart(
    id: string,
    input: AmendInput,
    toChange: typeof toAmend | typeof toExchange,
    way: Way | null,
  ): Promise<AmendResult> {
    return this.counting(input, async (counted) => {
      const change = toChange(counted, this.hash(input.identities));
      const result = await this.change(id, change, way);
      if (result.ok || result.code !== "unknown_item") return result;
      // The key may have won before an archive took the sku away, and a refusal would say that nothing was changed.
      const keys = [rowKeyOf({ ...change, subject: id.toLowerCase() })];
      const { found } = await this.engine.ports.store.read([], [{ index: REQUESTS, keys }]);
      return found[0]?.rows[0] ? this.change(id, { ...change, newLines: [], retried: change.newLines }, way) : result;
    });
  }

  /** A line that names seats has as many units as they make, which for a family ticket only its item can tell. */
  counting<Input extends { lines: Line[] }, Answer>(
    input: Input,
    go: (input: Input) => Promise<Answer>,
  ): Promise<Answer> {
    return namesSeats(input) ? this.countSeats(input, go) : go(input);
  }

  private async countSeats<Input extends { lines: Line[] }, Answer>(
    input: Input,
    go: (input: Input) => Promise<Answer>,
  ): Promise<Answer> {
    const [{ catalog }, skus] = [this.engine, input.lines.flatMap(({ sku, units }) => (units && sku) ?? [])];
    // Any wait here would let later callers overtake this one.
    const items = catalog.remembered(skus) ?? (await catalog.settingsOf(skus));
    const eachIn = (known: Items, sku: string): number => {
      const item = known.get(sku);
      return item ? seatsPerUnit(item, known) : 1;
    };
    try {
      return await go(withSeatsCounted(input, (sku) => eachIn(items, sku)));
    } catch (error) {
      const invalid = ifInvalid(error);
      // Another gateway may have changed the pools, and no round would tell this one.
      const { settings: current } = await catalog.read(skus);
      if (skus.every((sku) => eachIn(current, sku) === eachIn(items, sku))) throw invalid;
      return go(withSeatsCounted(input, (sku) => eachIn(current, sku)));
    }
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
