import { sql } from "drizzle-orm";
import type { Pace } from "../feed/pace.js";
import { digestPages } from "../inventory/codes.js";
import { findUnitFigures, readUnits } from "../inventory/units.js";
import { list, write } from "../mysql/query.js";
import { codes } from "../store/schema.js";

/** For an item that can never sell again, so that another may sell what it has left. */
export async function releaseUnsoldCodes(pace: Pace, sku: string, itemId: number): Promise<void> {
  const [figures] = await pace.read(findUnitFigures([sku]));
  if (!figures?.secret || figures.id !== itemId) return;
  const unsold = (await readUnits(pace.pool, figures)).filter((_, ordinal) => figures.free.has(ordinal));
  for (const { digests } of digestPages(unsold)) {
    const statement = sql`delete gone from ${codes} as gone force index (primary)
      where digest in (${list(digests)}) and item_id = ${itemId}`;
    await pace.transact((session) => session.one(write(statement)));
  }
}
