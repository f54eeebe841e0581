import { unitsAdjusted } from "../domain/commands/adjust-units.js";
import { declareUnitStates } from "../domain/decide.js";
import { StockgateError } from "../domain/errors.js";
import { MAX_UNITS_ADJUSTED } from "../domain/inputs.js";
import { Ledger } from "../domain/ledger.js";
import type { Random } from "../domain/random.js";
import { allShardsOf, type ItemSettings, type NewEvent } from "../domain/records.js";
import { Bitmap } from "../domain/units/bitmap.js";
import { withUnitsAdded } from "../domain/units/plan-token.js";
import type { Unit, UnitStates } from "../domain/units/types.js";
import { DEFAULT_WAIT_MS } from "../domain/values.js";
import { eventWrite, writesOf } from "../domain/writes.js";
import { NO_PLANS } from "../engine/plans.js";
import { checkVersions, readView } from "../engine/round.js";
import type { Session } from "../mysql/session.js";
import { findItems } from "../store/item-queries.js";
import { readerOn } from "../store/mysql-store.js";
import { writeRows } from "../store/row-queries.js";
import { insertUnits } from "./units.js";

/** `firstOrdinal` is how many units the item had when these were checked against them. */
export type Addition = { itemId: number; sku: string; secret: boolean; firstOrdinal: number; units: Unit[] };

/**
 * Gives existing items any number of units, in the session's transaction. Their rows go in first, past the item's count,
 * where nobody looks. Buyers wait only for the last step, which locks the items and counts the units in.
 */
export async function addUnits(
  session: Session,
  random: Random,
  additions: readonly Addition[],
  onWritten: (units: number) => void,
): Promise<void> {
  if (additions.length === 0) return;
  // If others have added units since the check, their ordinals are taken, and this fails.
  for (const { itemId, secret, units, firstOrdinal } of additions) {
    await insertUnits(session, { id: itemId, secret }, units, firstOrdinal, onWritten);
  }

  const { ledger, items } = await lockItems(session, random, additions);
  const events = additions.flatMap(({ itemId, units }) => countIn(ledger, items.get(itemId) as ItemSettings, units));
  await session.all(writesOf(ledger, random.newToken()).map(writeRows));
  for (const event of events) {
    await session.one(writeRows(eventWrite([event], { at: ledger.now, token: random.newToken(), rehearsal: false })));
  }
}

async function lockItems(
  session: Session,
  random: Random,
  additions: readonly Addition[],
): Promise<{ ledger: Ledger; items: Map<number, ItemSettings> }> {
  const found = await session.one(findItems(additions.map(({ sku }) => sku)));
  const items = new Map(found.map(({ settings }) => [settings.id, settings]));
  const claims = found.map(({ settings }) => ({ item: settings, homeShard: 0, units: 0 }));
  const wanted = allShardsOf(claims.map(({ item }) => item));
  const rows = declareUnitStates([{ claims }]);
  const view = await readView({ read: readerOn(session) }, [], wanted, DEFAULT_WAIT_MS, NO_PLANS, rows);
  if (
    !additions.every(({ itemId }) => items.has(itemId) && items.get(itemId)?.ended !== "archived") ||
    !checkVersions(view, wanted)({ claims })
  ) {
    throw new StockgateError("busy", "One of the items was changed meanwhile. Nothing was imported; try again.");
  }
  return { ledger: new Ledger(view, random), items };
}

/** Returns its events, each of no more units than `items.adjust` can add, so that the feed's pages stay small. */
function countIn(ledger: Ledger, item: ItemSettings, units: readonly Unit[]): NewEvent[] {
  const before = item.unitCount as number;
  const unitCount = before + units.length;
  const states = ledger.rows.find("unitStates", { itemId: item.id }) as UnitStates;
  const free = new Bitmap(states.free);
  for (let ordinal = before; ordinal < unitCount; ordinal++) free.set(ordinal, true);
  ledger.rows.update("unitStates", states, { free: free.toBase64(unitCount) });
  ledger.stockOf(item).adjust(units.length);
  ledger.stockOf(item).update(withUnitsAdded(item, units));

  return Array.from({ length: Math.ceil(units.length / MAX_UNITS_ADJUSTED) }, (_, step) =>
    unitsAdjusted(item, units.slice(step * MAX_UNITS_ADJUSTED, (step + 1) * MAX_UNITS_ADJUSTED), [], null),
  );
}
