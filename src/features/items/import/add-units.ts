import type { Engine } from "../../../engine/engine.js";
import { playAlone } from "../../../engine/play-alone.js";
import { StockgateError } from "../../../ledger/errors.js";
import { liveAllocationsOf } from "../../../ledger/item.js";
import { DEFAULT_WAIT_MS } from "../../../ledger/values.js";
import type { Session } from "../../../platform/mysql/session.js";
import type { Unit } from "../../seats/types.js";
import { findItems } from "../item-queries.js";
import { statementsOn } from "../shard-queries.js";
import { findUnitFigures, insertUnits } from "../units.js";

/** `firstOrdinal` is how many units the item had when these were checked against them, and `removed` which it lacked. */
export type Addition = {
  itemId: number;
  sku: string;
  secret: boolean;
  firstOrdinal: number;
  removed: number[];
  units: Unit[];
};

/**
 * Gives existing items any number of units, in the session's transaction. Their rows go in first, past the item's count,
 * where nobody looks. Buyers wait only for the last step, which locks the items and counts the units in.
 */
export async function addUnits(
  session: Session,
  engine: Engine,
  additions: readonly Addition[],
  onWritten: (units: number) => void,
): Promise<void> {
  if (additions.length === 0) return;
  // If others have added units since the check, their ordinals are taken, and this fails.
  for (const { itemId, secret, units, firstOrdinal } of additions) {
    await insertUnits(session, { id: itemId, secret }, units, firstOrdinal, onWritten);
  }

  const items = engine.catalog.learn(await session.one(findItems(additions.map(({ sku }) => sku))));
  for (const { sku, secret } of additions) {
    const item = items.get(sku);
    // Only `items.adjust` locks the relatives, and so can tell that none of them has the seat.
    if (item && !secret && (item.source || liveAllocationsOf(item).length > 0)) {
      const message = `"${sku}" is an allocation or has some, so add its seats with \`items adjust\`. Nothing was imported.`;
      throw new StockgateError("invalid_request", message);
    }
  }
  const routed = additions.map(({ itemId, sku, units }) =>
    engine.route({ kind: "countUnitsIn", sku, itemId, units }, items),
  );
  const played =
    routed.every((each) => "claims" in each) &&
    (await playAlone(engine, statementsOn(session), routed, { waitMs: DEFAULT_WAIT_MS, plans: new Map() }));
  const isCounted = played && "answers" in played && played.answers.every(({ ok }) => ok);
  if (!isCounted || (await haveUnitsReturned(session, additions))) {
    throw new StockgateError("busy", "One of the items was changed meanwhile. Nothing was imported; try again.");
  }
}

/** A move or an allocation's archiving brings a unit back under its old ordinal, and so meets none of the new rows. */
async function haveUnitsReturned(session: Session, additions: readonly Addition[]): Promise<boolean> {
  const lacked = new Map(additions.flatMap(({ itemId, removed }) => (removed.length > 0 ? [[itemId, removed]] : [])));
  const figures = lacked.size > 0 ? await session.one(findUnitFigures([], [...lacked.keys()])) : [];
  return figures.some(({ id, removed }) => lacked.get(id)?.some((ordinal) => !removed.has(ordinal)));
}
