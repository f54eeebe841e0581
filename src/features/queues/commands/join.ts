import type { CommandRules } from "../../../ledger/command.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { RefusalOf, StillLive } from "../../../ledger/refusals.js";
import { stillLive } from "../../../ledger/refusals.js";
import { describeLines, mergeLines } from "../../sales/cart.js";
import type { Line } from "../../sales/inputs.js";
import { addEntry, changeCart, isLive, tallyToChange, wantEntry } from "../entries.js";
import { bucketOf, FIRST_PLACE_AFTER_DRAW, lotOf, presenceMs } from "../places.js";
import { hearFromUser } from "../presence.js";
import { queueEnded, unknownQueue } from "../refusals.js";
import { hasEnded } from "../settings.js";
import { ENTRIES, QUEUES } from "../tables.js";
import type { OnEntry, StoredEntry, Tally } from "../types.js";

/** Every purchase of a waiting list's items looks at each of them. */
const MAX_CARTS = 500;
/** Each of these is likely to be one of a kind, and they must leave room for the others. */
const MAX_CARTS_TO_NAME_UNITS = 400;

export type Join = OnEntry & { kind: "join"; token: string; wanted: Line[] | null };

type Answer =
  | { ok: true; entry: StoredEntry; ahead: number; replayed: boolean }
  | RefusalOf<"unknown_queue" | "queue_ended">
  | StillLive;

export const join: CommandRules<Join, Answer> = {
  traffic: "entries",

  reads: wantEntry,

  decide(ledger, command) {
    const { queue: name, userId, token, wanted } = command;
    const { rows, now } = ledger;
    const queue = rows.find(QUEUES, { name });
    if (!queue) return unknownQueue(name);
    if (hasEnded(queue, now)) return queueEnded(name);
    const earlier = rows.find(ENTRIES, command);
    const ahead = queue.tally.counts.waiting;
    const live = earlier && isLive(earlier) ? earlier : null;
    if (live && wantsTheSame(live, command)) return { ok: true, entry: { ...live }, ahead, replayed: true };
    if (live?.reservationId)
      return stillLive("The entry has been granted its lines. Amend that hold, or leave the queue and join again.");

    hearFromUser(ledger, queue);
    const tally = tallyToChange(ledger, queue);
    const cart = wanted ? numberOf(tally, wanted) : 0;
    if (cart === null)
      return invalidRequest("lines", "must be like another entry's, since the queue has too many different carts");
    if (live) {
      changeCart(ledger, queue, live, cart, wanted as Line[]);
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
      identities: null,
    };
    return { ok: true, entry: { ...addEntry(ledger, queue, entry, earlier) }, ahead, replayed: false };
  },
};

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
