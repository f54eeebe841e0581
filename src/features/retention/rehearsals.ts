import { randomBytes } from "node:crypto";
import type { z } from "zod";
import type { Engine } from "../../engine/engine.js";
import type { Refusal } from "../../ledger/refusals.js";
import { unknownItem } from "../../ledger/refusals.js";
import { fields, flag, MAX_UNITS, units } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { Pace } from "../feed/pace.js";
import { updateItem } from "../items/change-item.js";
import { createItem } from "../items/create-item.js";
import { itemSettings } from "../items/inputs.js";
import { findRehearsals } from "../items/item-queries.js";
import { toNewItem } from "../items/new-item.js";
import type { ItemResult } from "../items/types.js";
import { NOTES } from "../sales/storage/notes.js";
import { deleteIdleNotes, deleteItems, deleteRehearsedEvents } from "./leftovers.js";
import { hallOf } from "./rehearsal-hall.js";
import type { LongWork } from "./walk.js";
import { changeEach, reservationsOf } from "./walk.js";
export const rehearsalInput = fields({
  stock: units(0),
  shards: itemSettings.shards,
  perUserLimit: itemSettings.perUserLimit,
  /** Makes the stock the seats of a hall. */
  seats: flag.nullish(),
}).refine(({ stock, seats }) => !seats || stock <= MAX_UNITS, {
  path: ["stock"],
  error: "must be at most 500,000 with seats",
});

export type RehearsalInput = z.output<typeof rehearsalInput>;

const END_OF_TIME = "9999";

export async function beginRehearsal(pool: ConnectionPool, engine: Engine, input: RehearsalInput): Promise<ItemResult> {
  // What a rehearsal that was killed has left.
  for (const { sku, overdue } of await pool.one(findRehearsals)) if (overdue) await endRehearsal(pool, engine, sku);
  const sku = `rehearsal-${randomBytes(6).toString("hex")}`;
  const { stock, seats, ...settings } = input;
  const supply = seats ? { units: hallOf(stock) } : { stock };
  return createItem(pool, engine, {
    ...toNewItem({ ...settings, ...supply, sku, category: "rehearsal" }),
    rehearsal: true,
  });
}

export async function endRehearsal(pool: ConnectionPool, engine: Engine, sku: string): Promise<{ ok: true } | Refusal> {
  const rehearsal = (await pool.one(findRehearsals)).find((each) => each.sku === sku);
  if (!rehearsal) return { ...unknownItem(sku), message: `No rehearsal has the sku "${sku}".` };
  // So that no reservation is added behind the deleting.
  const paused = await updateItem(pool, engine, sku, { paused: true });
  if (!paused.ok) return paused;

  const work: LongWork = { engine, builders: [], pace: new Pace(pool, 0, new AbortController().signal) };
  for await (const page of reservationsOf(work.pace, { itemId: rehearsal.id })) {
    await changeEach(work, page, { kind: "pruneReservation", before: END_OF_TIME });
  }
  await deleteIdleNotes(work.pace, NOTES.held);
  await deleteRehearsedEvents(work.pace);
  await deleteItems(work.pace, [rehearsal.id]);
  engine.catalog.forget(sku);
  return { ok: true };
}
