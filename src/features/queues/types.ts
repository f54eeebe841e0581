import type { RefusalOf, StillLive } from "../../ledger/refusals.js";
import type { Line } from "../sales/inputs.js";

export const ENTRY_STATES = ["waiting", "granted", "done", "lapsed", "left"] as const;

export type EntryState = (typeof ENTRY_STATES)[number];

export const WAIT_REASONS = [
  "draw",
  "others_ahead",
  "next",
  "at_limit",
  "too_few_units",
  "sold_out",
  "paused",
  "not_open",
  "closed",
] as const;

export type WaitReason = (typeof WAIT_REASONS)[number];

/** What the draw and the items say, wherever an entry stands. `others_ahead` means that they do not hold it up. */
export type Obstacle = Exclude<WaitReason, "next" | "at_limit">;

/** Every way in which an entry can wait or end. The buyer's page has words for each. */
export const SITUATIONS = [
  "draw",
  "others_ahead",
  "next",
  "stopped",
  "in_carts",
  "too_few_units",
  "standby",
  "not_drawn",
  "sold_out",
  "paused",
  "not_open",
  "closed",
  "cancelled",
  "turn",
  "hold",
  "awaiting_payment",
  "bought",
  "served",
  "turn_expired",
  "hold_expired",
  "released",
  "refunded",
  "refund_due",
  "open_to_all",
  "next_queue",
  "queue_ended",
  "not_served",
  "left",
] as const;

export type Situation = (typeof SITUATIONS)[number];

export type QueueSettings = {
  name: string;
  skus: string[];
  /** A `turn` lets its user call `reserve`. A `hold` reserves the entry's lines for them. */
  grants: "turn" | "hold";
  /** People may join earlier, but it guards and grants only from then on. */
  startsAt: string | null;
  drawAt: string | null;
  /** From then on it guards nothing. */
  endsAt: string | null;
  grantMs: number;
  /** The most grants that are open at once. */
  maxActive: number;
  /** In a waiting list, nobody passes an entry that does not fit. */
  strict: boolean;
  /** A waiting room passes over an entry that has not been polled for so long. 0 means never. */
  absentAfterMs: number;
  /** Where the buyer's page goes when the turn comes. */
  returnUrl: string | null;
  /** The language of the buyer's page, which otherwise goes by the browser's. */
  locale: string | null;
  /** The heading of the buyer's page, which otherwise shows the queue's name. */
  title: string | null;
};

export type Queue = QueueSettings & {
  createdAt: string;
  /** Its entries by state. `absent` are those of the waiting ones that have been passed over. */
  counts: Record<EntryState | "absent", number>;
  /** `hash` is the SHA-256 of `seed`, which is secret until the draw. Null without `drawAt`. */
  draw: { hash: string; seed: string | null } | null;
  /** How many entries have lately left the front of the queue in a second. */
  perSecond: number;
  /** Why its first entry waits. Null if none does. */
  reason: WaitReason | null;
  ended: boolean;
};

export type QueuePage = { queues: Queue[]; next: string | null };

export type Entry = {
  queue: string;
  userId: string;
  state: EntryState;
  /** What has happened to it, given its items and its reservation. */
  situation: Situation;
  /** It has been passed over. The poll that puts it back in line is the last to say so. */
  missedTurn: boolean;
  /** When the sale opens, while it is `not_open`. */
  opensAt: string | null;
  /** What it has asked a waiting list for. Null in a waiting room. */
  lines: Line[] | null;
  /** From 1. Null before the draw, and unless it is waiting. */
  position: number | null;
  ahead: number | null;
  /** At the recent pace. Null when there is nothing to go by. */
  estimatedWaitMs: number | null;
  pollAfterMs: number;
  reason: WaitReason | null;
  grantedUntil: string | null;
  reservationId: string | null;
  /** For the buyer's browser. It shows no user id. */
  token: string;
};

export type EntryPage = { entries: Entry[]; next: string | null };

/** What a token shows. */
export type PublicEntry = Omit<Entry, "userId" | "token"> &
  Pick<QueueSettings, "grants" | "startsAt" | "drawAt" | "absentAfterMs" | "returnUrl" | "locale" | "title"> & {
    now: string;
  };

export type QueueResult =
  | { ok: true; queue: Queue; replayed: boolean }
  | RefusalOf<"busy" | "unknown_queue" | "unknown_item" | "queue_exists" | "item_in_queue" | "queue_ended">;

export type EntryResult =
  | { ok: true; entry: Entry; replayed: boolean }
  | RefusalOf<
      "busy" | "unknown_queue" | "unknown_entry" | "queue_ended" | "limit_reached" | "unknown_unit" | "pool_only"
    >
  | StillLive;

export const QUEUE_CHECKS = ["exists", "counts", "holds", "items"] as const;

export type QueueAudit = { ok: boolean; problems: { check: (typeof QUEUE_CHECKS)[number]; message: string }[] };

/** An entry that has been passed over keeps its place, and its user sees it as waiting. */
export type StoredState = EntryState | "absent";

/** What a queue's row knows of its entries, so that no round has to count them. */
export type Tally = {
  counts: Record<StoredState, number>;
  /** How many have joined since the draw. */
  joined: number;
  /** The waiting entries in each stretch of places. */
  buckets: Record<number, number>;
  /** The different carts that entries wait for, by number. */
  carts: Record<number, { lines: Line[]; waiting: number }>;
  /** When it last heard from a user, and until when it passes nobody over. In milliseconds since 1970. */
  presence: { heardAt: number; graceUntil: number };
  /** When the sale of one of a waiting room's items was last stopped or started by hand, while turns were open. */
  interruptedAt?: string;
  /** Departures from the front, each weighed by how recent it was at `at`. */
  pace: { at: number; since: number; weight: number };
};

/** `pools` has the pools of its pools too, and `each` what one unit takes of them, if that is not 1 of each. */
export type QueueItem = { id: number; sku: string; pools: string[]; each?: number[] };

export type StoredQueue = QueueSettings & {
  createdAt: string;
  /** Its items and their pools. Each of them has this queue among its `queues`. */
  items: QueueItem[];
  seed: string;
  isDrawn: boolean;
  /** It has ended, has no live entry, and has let go of its items. */
  isFinished: boolean;
  rehearsal: boolean;
  tally: Tally;
};

/** Guarded by its queue's row. */
export type StoredEntry = {
  queue: string;
  userId: string;
  state: StoredState;
  /** Entries are served in this order. */
  place: number;
  /** The stretch of places that it is counted in. */
  bucket: number;
  /** The number of its cart in the tally, or 0 in a waiting room. */
  cart: number;
  wanted: Line[] | null;
  token: string;
  joinedAt: string;
  /** In a waiting room: until when it counts as present, or its turn stays open without a sign of its user. */
  dueAt: string | null;
  grantedUntil: string | null;
  reservationId: string | null;
  /** Hashed. A hold that it is granted gets them too. */
  identities: string[] | null;
};

/** Some of these users' entries may have ended since. */
export type Sharers = { queue: string; identity: string; userIds: string[] };

/** A command on a user's entry locks only its queue. */
export type OnEntry = { skus: readonly []; queue: string; userId: string };

export type Changeable = Omit<QueueSettings, "name" | "skus" | "grants">;

type EntryData = { queue: string; userId: string; grantedUntil: string | null; reservationId: string | null };

declare module "../../ledger/events.js" {
  interface EventData {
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
  }
}

declare module "../../ledger/refusals.js" {
  interface Refusals {
    item_in_queue: { sku: string; queue: string };
    unknown_queue: { queue: string };
    unknown_entry: { queue: string };
    queue_exists: { queue: string };
    queue_ended: { queue: string };
  }
}
