import { type SQL, sql } from "drizzle-orm";
import type { ItemSettings } from "../../ledger/item.js";
import { type Query, query, select } from "../../platform/mysql/query.js";
import { ARCHIVE_MARK, archiveSkuOf } from "../items/item-queries.js";
import { items } from "../items/tables.js";
import { otherClaims, reservations, userTotals } from "../sales/storage/tables.js";

/** The reservations that claim the item, as `reservation`. */
function claiming(id: number): SQL {
  return sql`(
      select id from ${reservations} where item_id = ${id}
      union all select reservation_id from ${otherClaims} where item_id = ${id}
    ) as drawing
    straight_join ${reservations} as reservation on reservation.id = drawing.id`;
}

/** The item's units that held and confirmed reservations have, once for each reservation. */
export function liveUnits({ id, sku }: ItemSettings): SQL {
  return sql`select line.ordinal from ${claiming(id)}
    join json_table(reservation.lines, '$[*]' columns (
      sku varchar(128) character set utf8mb4 collate utf8mb4_0900_bin path '$.sku',
      nested path '$.ordinals[*]' columns (ordinal int path '$')
    )) as line
    where reservation.status in ('held', 'confirmed') and line.sku in (${sku}, ${archiveSkuOf(id)}) and line.ordinal is not null`;
}

/** The lines of held and confirmed reservations that draw on the item, directly or as their pool. */
function liveLines({ id, sku }: ItemSettings): SQL {
  const inPool = sql`(${sku} member of (tier.pools) or ${archiveSkuOf(id)} member of (tier.pools))`;
  return sql`select reservation.user_id, reservation.status, line.quantity - line.refunded as units
    from ${claiming(id)}
    join json_table(reservation.lines, '$[*]' columns (
      sku varchar(128) character set utf8mb4 collate utf8mb4_0900_bin path '$.sku',
      quantity bigint path '$.quantity',
      refunded bigint path '$.refunded'
    )) as line
    where reservation.status in ('held', 'confirmed')
      and (line.sku in (${sku}, ${archiveSkuOf(id)})
        or exists (select 1 from ${items} as tier where tier.sku = line.sku and ${inPool})
        or left(line.sku, 1) = ${ARCHIVE_MARK}
          and exists (select 1 from ${items} as tier where tier.id = cast(substring(line.sku, 2) as unsigned) and ${inPool}))`;
}

export type ReservedUnits = { held: number; sold: number };

export function sumReservedUnits(item: ItemSettings): Query<ReservedUnits> {
  return query(
    sql`select coalesce(sum(if(status = 'held', units, 0)), 0) as held,
      coalesce(sum(if(status = 'confirmed', units, 0)), 0) as sold from (${liveLines(item)}) as live`,
    (rows) => (rows as [ReservedUnits])[0],
  );
}

export type WrongTotal = { userId: string; recorded: number; reserved: number };

export function findWrongUserTotals(item: ItemSettings, limit: number): Query<WrongTotal[]> {
  return select(
    sql`select user_id as userId, sum(recorded) as recorded, sum(reserved) as reserved from (
        select user_id, units as recorded, 0 as reserved from ${userTotals} where item_id = ${item.id}
        union all select user_id, 0, units from (${liveLines(item)}) as live
      ) as both_sides group by user_id having sum(both_sides.recorded) <> sum(both_sides.reserved) limit ${limit}`,
    (row: WrongTotal) => row,
  );
}
