import { hash } from "node:crypto";
import type { z } from "zod";
import { attribution } from "./attribution.js";
import type { ConsumerId } from "./consumers.js";
import { fields } from "./inputs.js";
import type { Busy, Item, UnknownItem } from "./types.js";
import { flag, time } from "./values.js";

/** With `dryRun`, a call only counts what it would touch. */
export const endingInput = fields({ dryRun: flag.nullish(), ...attribution });
export const reopenInput = fields(attribution);
export const pruneInput = endingInput.extend({ before: time, force: flag.nullish() });

export type EndingInput = z.output<typeof endingInput>;
export type PruneInput = z.output<typeof pruneInput>;

/** The message says what is still live. */
export type StillLive = { ok: false; code: "invalid_state"; message: string };

export const stillLive = (message: string): StillLive => ({ ok: false, code: "invalid_state", message });

// Each count is of what this call has done, so a repeat counts 0.

export type CancelResult = { ok: true; item: Item; released: number; refunded: number } | Busy | UnknownItem;
export type ArchiveResult = { ok: true; reservations: number; replayed: boolean } | Busy | UnknownItem | StillLive;
export type EraseResult = { ok: true; reservations: number; entries: number; events: number } | Busy | StillLive;

export type Pruned = Record<"events" | "reservations" | "items" | "queues" | "onceResults", number>;
/** `behind` are the readers that had not got as far as `before`. They hold events back, unless `force` passes them. */
export type PruneResult = ({ ok: true; behind: (ConsumerId & { cursor: string })[] } & Pruned) | Busy;

/** No sku that a user gives has a control character. */
export const ARCHIVE_MARK = "\x1f";

/** An item answers to this as well as to its sku, so that its reservations can change over to it batch by batch. */
export const archiveSkuOf = (itemId: number): string => `${ARCHIVE_MARK}${itemId}`;

export function itemIdIn(sku: string): number | null {
  return sku.startsWith(ARCHIVE_MARK) ? Number(sku.slice(1)) : null;
}

export const aliasFrom = (randomHex: string): string => `erased-${randomHex}`;
export const isAlias = (userId: string): boolean => /^erased-[0-9a-f]{32}$/.test(userId);

/** What is kept of the key of an erased user's refund, so that a retry still cannot refund twice. */
export const erasedKeyOf = (key: string): string => hash("sha256", key);
