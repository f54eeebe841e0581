import { createHmac, hash } from "node:crypto";
import type { QueueSettings, StoredQueue, Tally } from "./types.js";

/** Places below this are lots. So the draw moves no row: it only makes their order count. */
export const FIRST_PLACE_AFTER_DRAW = 2 ** 52;
const LOT_DIGITS = 13;
const LOTS_IN_A_BUCKET = 2 ** 42;
const PLACES_IN_A_BUCKET = 128;
const LOT_BUCKETS = FIRST_PLACE_AFTER_DRAW / LOTS_IN_A_BUCKET;

/** The pace forgets a departure over about this time. */
const PACE_MEMORY_MS = 60_000;
const LEAST_DEPARTURES = 3;

/** Published, so that anybody can check a draw: this must never change. Leaving and joining again gives the same lot. */
export function lotOf(seed: string, userId: string): number {
  return Number.parseInt(createHmac("sha256", seed).update(userId).digest("hex").slice(0, LOT_DIGITS), 16);
}

/** What is published before the draw. Null for a queue that has none. */
export function drawHashOf({ drawAt, seed }: StoredQueue): string | null {
  return drawAt === null ? null : hash("sha256", seed);
}

/** A position is the sum of the buckets before an entry's own, and a count of the few ahead of it in that one. */
export function bucketOf(place: number): number {
  if (place < FIRST_PLACE_AFTER_DRAW) return Math.floor(place / LOTS_IN_A_BUCKET);
  return LOT_BUCKETS + Math.floor((place - FIRST_PLACE_AFTER_DRAW) / PLACES_IN_A_BUCKET);
}

export function paceAfterDeparture({ at, since, weight }: Tally["pace"], nowMs: number): Tally["pace"] {
  const left = weight * Math.exp((at - nowMs) / PACE_MEMORY_MS);
  return { at: nowMs, since: left < 1 / LEAST_DEPARTURES ? nowMs : since, weight: left + 1 };
}

export function departuresPerSecond({ at, since, weight }: Tally["pace"], nowMs: number): number {
  const left = weight * Math.exp((at - nowMs) / PACE_MEMORY_MS);
  // A first burst of grants says nothing yet about how fast they are used.
  const spanMs = PACE_MEMORY_MS * (1 - Math.exp((since - nowMs) / PACE_MEMORY_MS));
  return left < LEAST_DEPARTURES || spanMs < 1000 ? 0 : (left * 1000) / spanMs;
}

/** Those far back are trusted for longer after a poll, since noting every poll would cost more than the sale. */
export function presenceMs({ absentAfterMs }: QueueSettings, ahead: number): number {
  return Math.round(absentAfterMs * Math.min(8, Math.max(1, ahead / 3000)));
}

/** Always soon enough to take up a turn in time. */
export function pollAfterMs({ absentAfterMs }: QueueSettings, ahead: number): number {
  const longestMs = absentAfterMs > 0 ? absentAfterMs * (ahead < 6000 ? 1 / 3 : 2 / 3) : 30_000;
  return Math.round(Math.min(longestMs, 1000 + ahead));
}
