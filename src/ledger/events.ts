import { z } from "zod";
import type { Units } from "./item.js";
import { key, list, name } from "./values.js";

/** Each type's `data`. Each feature adds its own to this interface. */
// biome-ignore lint/suspicious/noEmptyInterface: It is filled by declaration merging.
export interface EventData {}

export type EventType = keyof EventData;

/** What every event has, whatever its type. */
export type Event = {
  /** Its place in the feed, in decimal digits. It serves as a cursor too. */
  id: string;
  at: string;
  /** Such as `reservation.held` or `item.adjusted`. More types may come. */
  type: string;
  reservationId?: string;
  sku?: string;
  data: Record<string, unknown>;
};

type SubjectOf<Type> = Type extends `reservation.${string}`
  ? { reservationId: string }
  : Type extends `item.${string}`
    ? { sku: string }
    : unknown;

export type EventOf<Type extends EventType> = Type extends unknown
  ? Event & SubjectOf<Type> & { type: Type; data: EventData[Type] & Omit<By, keyof EventData[Type]> }
  : never;

type FieldOf<Data> = Data extends unknown ? keyof Data : never;
type ValuesOf<Data, Field> = Data extends unknown
  ? Field extends keyof Data
    ? (value: Data[Field]) => void
    : never
  : never;
type AnyData = EventData[EventType] | Required<By>;

/**
 * A type that this version does not know. No check of `type` can rule this member out, since TypeScript has no "any
 * other string". So it has each known field at its narrowest, and widens nothing in the member that was checked for.
 */
type LaterEvent = Required<Event> & {
  data: { [Field in FieldOf<AnyData>]: ValuesOf<AnyData, Field> extends (value: infer Value) => void ? Value : never };
};

/** An event whose `data`, `reservationId` and `sku` get their types from a check of its `type`. */
export type TypedEvent = EventOf<EventType> | LaterEvent;

/** `next` is a cursor on an empty page too: ask again with it later. */
export type EventPage<Entry = Event> = { events: Entry[]; next: string };

/** The fields of every admin write. */
export const attribution = { actor: name.nullish(), reason: key.nullish() };

export type Attributed = { actor?: string | null | undefined; reason?: string | null | undefined };

/** Who made a change and why, as its events keep it. */
export type By = { actor?: string; reason?: string; override?: readonly Override[] };

export const OVERRIDES = ["queue", "times", "pause", "limits"] as const;
/** A check that staff may pass over. Nothing passes over stock, or a cancellation. */
export type Override = (typeof OVERRIDES)[number];

/** The fields of a write that staff may force. */
export const overriding = {
  override: list(z.enum(OVERRIDES, `must be one of ${OVERRIDES.join(", ")}`), 0, OVERRIDES.length).nullish(),
  ...attribution,
};

export function byOf({
  actor,
  reason,
  override,
}: Attributed & { override?: readonly Override[] | null | undefined }): By {
  return { ...(actor && { actor }), ...(reason && { reason }), ...(override?.length && { override: [...override] }) };
}

export function attribute(events: readonly NewEvent[], by: By): void {
  for (const { data } of events) Object.assign(data, by);
}

export type NewEvent = {
  type: string;
  reservationId?: string;
  sku?: string;
  data: { lines?: readonly Units[]; [field: string]: unknown };
};
