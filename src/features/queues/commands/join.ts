import type { CommandRules } from "../../../ledger/command.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { RefusalOf, StillLive } from "../../../ledger/refusals.js";
import { stillLive } from "../../../ledger/refusals.js";
import { describeLines, mergeLines } from "../../sales/cart.js";
import type { Line } from "../../sales/inputs.js";
import { limitNameOf } from "../../sales/limits.js";
import { addEntry, changeCart, isLive, tallyToChange, wantEntry } from "../entries.js";
import { bucketOf, FIRST_PLACE_AFTER_DRAW, lotOf, presenceMs } from "../places.js";
import { hearFromUser } from "../presence.js";
import { queueEnded, unknownQueue } from "../refusals.js";
import { hasEnded } from "../settings.js";
import type { ItemLimit } from "../sharers.js";
import { refusalBySharers, share, wantSharers } from "../sharers.js";
import { ENTRIES, QUEUES } from "../tables.js";
import type { OnEntry, StoredEntry, Tally } from "../types.js";

/** Every purchase of a waiting list's items looks at each of them. */
const MAX_CARTS = 500;
/** Each of these is likely to be one of a kind, and they must leave room for the others. */
const MAX_CARTS_TO_NAME_UNITS = 400;
const MAX_IDENTITIES = 20;

export type Join = OnEntry & {
  kind: "join";
  token: string;
  wanted: Line[] | null;
  identities?: string[] | null;
  /** Those of the queue's items and pools. */
  limits?: ItemLimit[];
};

type Answer =
  | { ok: true; entry: StoredEntry; ahead: number; replayed: boolean }
  | RefusalOf<"unknown_queue" | "queue_ended" | "limit_reached">
  | StillLive;

export const join: CommandRules<Join, Answer> = {
  traffic: "entries",

  reads: wantEntry,
  readsNext: (rows, command) => wantSharers(rows, command, command.identities),

  decide(ledger, command) {
    const { queue: name, userId, token, wanted, limits = [] } = command;
    const { rows, now } = ledger;
    const queue = rows.find(QUEUES, { name });
    if (!queue) return unknownQueue(name);
    if (hasEnded(queue, now)) return queueEnded(name);
    const earlier = rows.find(ENTRIES, command);
    const ahead = queue.tally.counts.waiting;
    const live = earlier && isLive(earlier) ? earlier : null;
    const identities = identitiesAfter(live, command);
    const isSame = live !== null && wantsTheSame(live, command);
    if (isSame && (live.reservationId || identities === live.identities))
      return { ok: true, entry: { ...live }, ahead, replayed: true };
    if (live?.reservationId)
      return stillLive("The entry has been granted its lines. Amend that hold, or leave the queue and join again.");
    const refusal = refusalBySharers(rows, queue, { queue: name, userId, wanted, identities }, limits);
    if (refusal) return refusal;

    hearFromUser(ledger, queue);
    const tally = tallyToChange(ledger, queue);
    const cart = isSame ? live.cart : wanted ? numberOf(tally, wanted) : 0;
    if (cart === null)
      return invalidRequest("lines", "must be like another entry's, since the queue has too many different carts");
    share(rows, command, identities, limits);
    if (live) {
      rows.update(ENTRIES, live, { identities });
      if (!isSame) changeCart(ledger, queue, live, cart, wanted as Line[]);
      return { ok: true, entry: { ...live }, ahead, replayed: false };
    }
    const isInDraw = queue.drawAt !== null && !queue.isDrawn && now < queue.drawAt;
    const place = isInDraw ? lotOf(queue.seed, userId) : FIRST_PLACE_AFTER_DRAW + tally.joined++;
    const entry: StoredEntry = {
      queue: name,
      userId,
      state: "waiting",
      place,
      bucket: bucketOf(place),
      cart,
      wanted,
      token,
      joinedAt: now,
      dueAt: queue.absentAfterMs > 0 ? ledger.timeIn(presenceMs(queue, ahead)) : null,
      grantedUntil: null,
      reservationId: null,
      identities,
    };
    return { ok: true, entry: { ...addEntry(ledger, queue, entry, earlier) }, ahead, replayed: false };
  },
};

/** A live entry keeps those that are not given again. It is the same array if nothing changes. */
function identitiesAfter(live: StoredEntry | null, { identities: given }: Join): string[] | null {
  const before = live?.identities ?? null;
  if (!given || given.every((identity) => before?.includes(identity))) return before;
  const names = given.map(limitNameOf);
  return [...given, ...(before ?? []).filter((identity) => !names.includes(limitNameOf(identity)))].slice(
    0,
    MAX_IDENTITIES,
  );
}

function wantsTheSame({ wanted: before }: StoredEntry, { wanted }: Join): boolean {
  const textOf = (lines: Line[]): string => JSON.stringify(describeLines(mergeLines(lines)));
  return !before || !wanted || textOf(before) === textOf(wanted);
}

/** The cart's number, or a new one. Null if there is no room for another. */
function numberOf({ carts }: Tally, lines: Line[]): number | null {
  const text = JSON.stringify(lines);
  const numbers = Object.keys(carts).map(Number);
  const known = numbers.find((cart) => JSON.stringify(carts[cart]?.lines) === text);
  const most = lines.some(({ units }) => units) ? MAX_CARTS_TO_NAME_UNITS : MAX_CARTS;
  if (known !== undefined || numbers.length >= most) return known ?? null;
  let cart = 1;
  while (carts[cart]) cart += 1;
  carts[cart] = { lines, waiting: 0 };
  return cart;
}
