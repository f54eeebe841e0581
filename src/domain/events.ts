import type { By } from "./attribution.js";
import type { Line } from "./inputs.js";
import type { Changeable } from "./queues/settings.js";
import type { QueueSettings } from "./queues/types.js";
import type { Item, OwedLine, PayBackCause, ReservationLine, ReservationStatus } from "./types.js";

type ReservationData<Line = ReservationLine> = {
  userId: string;
  lines: Line[];
  previousStatus: ReservationStatus | null;
  status: ReservationStatus;
  expiresAt: string | null;
  paymentId: string | null;
  metadata: object | null;
};

type Settings = Partial<
  Pick<Item, "shards" | "perUserLimit" | "opensAt" | "closesAt" | "paused" | "category" | "maxHoldMs">
>;

/** What `setStock` adds to an adjustment. */
type CountData = { set?: { stock?: number; unsold?: number; asOf?: string }; short?: number; actor?: string };

type EntryData = { queue: string; userId: string; grantedUntil: string | null; reservationId: string | null };

/** Each type's `data`. A new type is one more line. */
type DataByType = {
  "item.created": Omit<Item, "sellable" | "state">;
  "item.updated": { changes: Settings; previous: Settings };
  "item.adjusted": { delta: number; reason: string | null; added?: string[]; removed?: string[] } & CountData;
  "item.cancelled": { closesAt: string };
  "item.reopened": { cancelledAt: string };
  "item.archived": { closesAt: string };
  "reservation.held": ReservationData;
  "reservation.confirmed": ReservationData;
  "reservation.released": ReservationData & { cancelled?: string };
  "reservation.expired": ReservationData;
  "reservation.refund_due": ReservationData;
  "reservation.extended": ReservationData;
  "reservation.revived": ReservationData;
  "reservation.payment_added": ReservationData;
  "reservation.amended": ReservationData & { previousLines: ReservationLine[] };
  "reservation.refunded": ReservationData<Omit<ReservationLine, "refunded">> & { restock: boolean; cancelled?: string };
  "reservation.paid_twice": ReservationData & { paymentId: string; firstPaymentId: string };
  "reservation.paid_back": ReservationData<OwedLine> & { cause: PayBackCause };
  "queue.created": QueueSettings & { queue: string; drawHash: string | null };
  "queue.updated": { queue: string; changes: Partial<Changeable>; previous: Partial<Changeable> };
  "queue.drawn": { queue: string; seed: string };
  "queue.finished": { queue: string };
  "entry.joined": { queue: string; userId: string; wanted?: Line[] };
  "entry.changed": { queue: string; userId: string; wanted: Line[] };
  "entry.granted": EntryData;
  "entry.passed_over": EntryData;
  "entry.returned": EntryData;
  "entry.done": EntryData;
  "entry.lapsed": EntryData;
  "entry.left": EntryData;
  "user.erased": { alias: string };
  "feed.pruned": { before: string; upTo: string };
};

export type EventType = keyof DataByType;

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
  ? Event & SubjectOf<Type> & { type: Type; data: DataByType[Type] & Omit<By, keyof DataByType[Type]> }
  : never;

type FieldOf<Data> = Data extends unknown ? keyof Data : never;
type ValuesOf<Data, Field> = Data extends unknown
  ? Field extends keyof Data
    ? (value: Data[Field]) => void
    : never
  : never;
type AnyData = DataByType[EventType] | Required<By>;

/**
 * A type that this version does not know. No check of `type` can rule this member out, since TypeScript has no "any
 * other string". So it has each known field at its narrowest, and widens nothing in the member that was checked for.
 */
type LaterEvent = Required<Event> & {
  data: { [Field in FieldOf<AnyData>]: ValuesOf<AnyData, Field> extends (value: infer Value) => void ? Value : never };
};

/** Lets `data` be cast to any shape for as long as `type` is unchecked. */
type UncheckedEvent = Event & { type: "" };

/** An event whose `data`, `reservationId` and `sku` get their types from a check of its `type`. */
export type TypedEvent = EventOf<EventType> | LaterEvent | UncheckedEvent;

/** `next` is a cursor on an empty page too: ask again with it later. */
export type EventPage<Entry = Event> = { events: Entry[]; next: string };
