import { sql } from "drizzle-orm";
import { type Query, query, write } from "../../platform/mysql/query.js";
import { feedMarks } from "./tables.js";

/**
 * `indexed` and `pruned` are the positions of the last such events. A reservation's id has its gateway's time in it,
 * which has been at most `idsAheadMs` after its creation by the database's clock, and `idsBehindMs` before.
 * The index has no items for the events up to `withoutItems`, which a release before 0.2.0 has indexed.
 */
export type Marks = Record<"indexed" | "pruned" | "idsAheadMs" | "idsBehindMs" | "withoutItems", number>;

export const readMarks: Query<Marks> = query(sql`select name, value from ${feedMarks}`, (rows) => {
  const stored = Object.fromEntries(
    (rows as { name: string; value: number }[]).map(({ name, value }) => [name, value]),
  );
  return { indexed: 0, pruned: 0, idsAheadMs: 0, idsBehindMs: 0, withoutItems: stored.indexed ?? 0, ...stored };
});

/** A mark never goes back. */
export function raiseMark(name: keyof Marks, value: number): Query<void> {
  return write(sql`insert into ${feedMarks} (name, value) values (${name}, ${value})
    on duplicate key update value = greatest(value, ${value})`);
}

export const lockMark = (name: "indexed" | "pruned"): Query<void> => raiseMark(name, 0);
