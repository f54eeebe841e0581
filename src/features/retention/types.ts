import type { z } from "zod";
import { attribution } from "../../ledger/events.js";
import type { Item } from "../../ledger/item.js";
import type { Busy, StillLive, UnknownItem } from "../../ledger/refusals.js";
import { fields, flag, time } from "../../ledger/values.js";
import type { ConsumerId } from "../feed/consumers.js";

/** With `dryRun`, a call only counts what it would touch. */
export const endingInput = fields({ dryRun: flag.nullish(), ...attribution });
export const reopenInput = fields(attribution);
export const pruneInput = endingInput.extend({ before: time, force: flag.nullish(), allowRecent: flag.nullish() });

export type EndingInput = z.output<typeof endingInput>;
export type PruneInput = z.output<typeof pruneInput>;

// Each count is of what this call has done, so a repeat counts 0.

export type CancelResult = { ok: true; item: Item; released: number; refunded: number } | Busy | UnknownItem;
export type ArchiveResult = { ok: true; reservations: number; replayed: boolean } | Busy | UnknownItem | StillLive;
export type EraseResult = { ok: true; reservations: number; entries: number; events: number } | Busy | StillLive;

export type Pruned = Record<"events" | "reservations" | "items" | "queues" | "onceResults", number>;
/** `behind` are the readers that had not got as far as `before`. They hold events back, unless `force` passes them. */
export type PruneResult = ({ ok: true; behind: (ConsumerId & { cursor: string })[] } & Pruned) | Busy;

export const aliasFrom = (randomHex: string): string => `erased-${randomHex}`;
export const isAlias = (userId: string): boolean => /^erased-[0-9a-f]{32}$/.test(userId);

declare module "../../ledger/events.js" {
  interface EventData {
    "item.cancelled": { closesAt: string; allocatedFrom?: string };
    "item.archived": { closesAt: string; allocatedFrom?: string };
    "user.erased": { alias: string };
    "feed.pruned": { before: string; upTo: string };
  }
}
