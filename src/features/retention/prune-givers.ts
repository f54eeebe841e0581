import { sql } from "drizzle-orm";
import { list, type Query, select } from "../../platform/mysql/query.js";
import { requests } from "../items/tables.js";
import type { StoredReservation } from "../sales/reservation.js";
import { reservations } from "../sales/storage/tables.js";
import type { LongWork } from "./walk.js";

const GIVERS_AT_ONCE = 100;

type Gift = { giverId: string; giftId: string };

export const isGiver = ({ lines }: StoredReservation): boolean => lines.some(({ transferred }) => transferred);

/** Those that are still stored. A gift may have been exchanged for other items, so only its transfer's request leads to it. */
function findGifts(givers: readonly StoredReservation[]): Query<Gift[]> {
  return select(
    sql`select subject as giverId, bin_to_uuid(gift.id) as giftId from ${requests}
      straight_join ${reservations} as gift on gift.id = uuid_to_bin(json_unquote(json_extract(result, '$.id')))
      where subject in (${list(givers.map(({ id }) => id))})`,
    (row: Gift) => row,
  );
}

/**
 * Gives `remove` each giver that has no gift left, until none is freed by that. It must take those that go out of
 * `givers`, and add them to `goneGifts` if they are gifts themselves.
 */
export async function pruneGivers(
  { pace }: LongWork,
  givers: ReadonlyMap<string, StoredReservation>,
  goneGifts: ReadonlySet<string>,
  remove: (some: StoredReservation[]) => Promise<void>,
): Promise<void> {
  for (let before = Infinity; givers.size < before; ) {
    before = givers.size;
    for (const left = [...givers.values()]; left.length > 0; ) {
      const some = left.splice(-GIVERS_AT_ONCE);
      const gifts = (await pace.read(findGifts(some))).filter(({ giftId }) => !goneGifts.has(giftId));
      const needed = new Set(gifts.map(({ giverId }) => giverId));
      await remove(some.filter(({ id }) => !needed.has(id)));
    }
  }
}
