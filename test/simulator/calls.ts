import { playAlone } from "../../src/engine/play-alone.js";
import { changeReservation } from "../../src/features/sales/change-reservation.js";
import { toAmend, toExchange } from "../../src/features/sales/commands/amend.js";
import { toReserve } from "../../src/features/sales/commands/reserve.js";
import { hashIdentities } from "../../src/features/sales/limits.js";
import { UNITS } from "../../src/features/seats/tables.js";
import { isFailure, toStockgateError } from "../../src/ledger/failure.js";
import { toWriteRequest } from "../../src/ledger/writers.js";

const BUSY = { ok: false, code: "busy" };

const SECRET = Buffer.from("simulated");

export const identitiesOf = (card) => hashIdentities(SECRET, { card });

const replaceCart =
  (toChange) =>
  (engine, { id, key, lines, override, waitMs }) =>
    changeReservation(engine, id, toChange({ idempotencyKey: key, lines, override }), waitMs);

const onEntry = (engine, { op, id, userId, waitMs }, more = {}) =>
  engine.submit({ kind: op, skus: [], queue: id, userId, ...more }, waitMs);

/** The calls that are more than one command, or whose fields the checker reads. */
const OPS = {
  reserve(engine, { key, waitMs, writer, card, ...order }) {
    const write = writer && toWriteRequest("orders", writer);
    return engine.submit({ ...toReserve({ ...order, idempotencyKey: key }, identitiesOf(card)), write }, waitMs);
  },
  amend: replaceCart(toAmend),
  exchange: replaceCart(toExchange),
  join: (engine, wish) => onEntry(engine, wish, { token: `${wish.id} ${wish.userId}`, wanted: wish.wanted }),
  visit: (engine, wish) => onEntry(engine, wish, { presentForMs: 400 }),
  async leave(engine, wish) {
    const left = await onEntry(engine, wish);
    if (left.entry?.state !== "granted") return left;
    return changeReservation(engine, left.entry.reservationId, { kind: "leaveHold", queue: wish.id }, wish.waitMs);
  },
  importUnits: (engine, wish) =>
    importUnits(engine, wish).catch((error) => {
      if (isFailure(error, "duplicate") || error === BUSY) return BUSY;
      throw toStockgateError(error);
    }),
};

/** As an import does: the units' rows first, and then a round in the same transaction. */
async function importUnits(engine, { id: sku, units, waitMs }) {
  const { store } = engine.ports;
  const items = engine.catalog.learn((await store.read([sku], [])).items);
  if (!items.has(sku)) return { ok: false, code: "unknown_item" };
  const { id: itemId, unitCount } = items.get(sku);
  const routed = engine.route({ kind: "countUnitsIn", sku, itemId, units }, items);
  const rows = units.map((unit, at) => ({ ...unit, itemId, ordinal: unitCount + at }));
  return store.transact({ timeoutMs: waitMs, expectsToWait: true }, async (tx) => {
    await tx.write([{ table: UNITS, op: "insert", rows, columns: [] }], null);
    const { answers } = await playAlone(engine, tx, [routed], { waitMs, plans: new Map() });
    if (!answers?.[0].ok) throw BUSY;
    return answers[0];
  });
}

/** A wish has a `command` for the engine, a `change` for the reservation `id`, or one of the ops above. */
export function send(engine, wish) {
  const { op, id, command, change, waitMs } = wish;
  if (command) return engine.submit(command, waitMs);
  return change ? changeReservation(engine, id, change, waitMs) : OPS[op](engine, wish);
}
