import type { Claim, ItemSettings } from "./item.js";
import type { Rows } from "./rows.js";
import type { Table } from "./tables.js";
/**
 * Has a say in the commands on the items whose settings name it in `queues`. The features whose commands ask it
 * something add those questions to this interface.
 */
export interface Watcher {
  /** Declares what it needs for any command on these items, by this user if there is one. */
  reads(rows: Rows, claims: readonly Claim[], userId: string | null): void;
  readsNext(rows: Rows, claims: readonly Claim[]): void;
}

/** What the features give the ledger and the engine to work with. */
export type Rulebook = {
  commands: Commands;
  tables: Record<"items" | "shards" | "events", Table>;
  watcher: Watcher;
  /** Declares the rows of an item that every command on it may need. They are never guessed. */
  wantItemRows(rows: Rows, item: ItemSettings): void;
};

export function isWatched(claims: readonly Claim[]): boolean {
  return claims.some(({ item }) => item.queues.length > 0);
}

/** The rules of every command, by its `kind`. Each feature adds its own to this interface. */
// biome-ignore lint/suspicious/noEmptyInterface: It is filled by declaration merging.
export interface Commands {}
