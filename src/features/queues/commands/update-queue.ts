import type { CommandRules } from "../../../ledger/command.js";
import { invalidRequest } from "../../../ledger/errors.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import type { OnItems } from "../../../ledger/routing.js";
import { queuesOver, reportOn } from "../entries.js";
import { followersOf } from "../handover.js";
import type { UpdateQueueInput } from "../inputs.js";
import { queueEnded, unknownQueue } from "../refusals.js";
import { faultIn, hasEnded, hasStarted, refusalOfOverlap, withDefaults } from "../settings.js";
import { QUEUES } from "../tables.js";
import type { Changeable, StoredQueue } from "../types.js";

/** A change of its times has the queue's `skus`, by which it finds and locks the other queues over them. */
export type UpdateQueue = OnItems & { kind: "updateQueue"; queue: string; changes: UpdateQueueInput };

type Answer =
  | { ok: true; replayed: boolean }
  | RefusalOf<"unknown_queue" | "queue_ended" | "item_in_queue">
  // A queue that follows it has these items too, so they must be locked.
  | { ok: false; code: "busy"; needs: string[] };

/** A raffle that is ended before its draw is drawn then, with no grants, so that its seed is still published. */
function withDrawBroughtForward(changes: UpdateQueueInput, { drawAt }: StoredQueue, now: string): UpdateQueueInput {
  const endMs = Date.parse(changes.endsAt ?? "");
  const isCutShort = changes.drawAt === undefined && drawAt !== null && drawAt > now && endMs <= Date.parse(now);
  return isCutShort ? { ...changes, drawAt: new Date(endMs - 1).toISOString() } : changes;
}

export const updateQueue: CommandRules<UpdateQueue, Answer> = {
  traffic: "grants",
  goesLast: true,

  reads: (rows, { queue: name }) => rows.want(QUEUES, { name }),

  decide(ledger, { queue: name, changes }, claims) {
    const queue = ledger.rows.find(QUEUES, { name });
    if (!queue) return unknownQueue(name);
    const given = withDrawBroughtForward(changes, queue, ledger.now);
    const wanted = withDefaults(queue.grants, given);
    const changed = (Object.keys(wanted) as (keyof Changeable)[]).filter(
      (field) => given[field] !== undefined && wanted[field] !== queue[field],
    );
    if (changed.length === 0) return { ok: true, replayed: true };
    if (hasEnded(queue, ledger.now)) return queueEnded(name);
    const pick = (settings: Changeable): Partial<Changeable> =>
      Object.fromEntries(changed.map((field) => [field, settings[field]]));
    const after = { ...queue, ...pick(wanted) };
    const fault = faultIn(after, ledger.now);
    if (fault) return fault;
    if (changed.includes("drawAt") && !(wanted.drawAt && queue.drawAt && queue.drawAt > ledger.now)) {
      return invalidRequest("drawAt", "can only be moved, and only before the draw");
    }
    if (changed.includes("startsAt") && hasStarted(queue, ledger.now))
      return invalidRequest("startsAt", "cannot be changed once the queue has started");
    const current = claims.map((claim) => ({ ...claim, item: ledger.stockOf(claim.item).item }));
    const others = queuesOver(ledger.rows, current).filter((other) => other !== queue);
    const followers = followersOf(queue, after.endsAt, others, ledger.now);
    // Until its start, a queue that is called off would have guarded nothing, and another may be doing so.
    const start = { startsAt: hasEnded(after, after.startsAt ?? "") ? after.startsAt : after.endsAt };
    const needs = followers.flatMap(({ skus }) => skus).filter((sku) => !current.some(({ item }) => item.sku === sku));
    if (needs.length > 0) return { ok: false, code: "busy", needs };
    const moved = followers.map((follower) => ({ ...follower, ...start }));
    const squeezed = moved.find((follower) => faultIn(follower, ledger.now));
    if (squeezed) return invalidRequest("endsAt", `must be earlier than the end of "${squeezed.name}", which follows`);
    const all = [after, ...moved, ...others.filter((other) => !followers.includes(other))];
    for (const each of [after, ...moved]) {
      const overlap = refusalOfOverlap(each, all, ledger.now);
      if (overlap) return overlap;
    }
    reportOn(ledger, queue, "queue.updated", { changes: pick(wanted), previous: pick(queue) });
    ledger.rows.update(QUEUES, queue, pick(wanted));
    for (const follower of followers) {
      reportOn(ledger, follower, "queue.updated", { changes: start, previous: { startsAt: follower.startsAt } });
      ledger.rows.update(QUEUES, follower, start);
    }
    return { ok: true, replayed: false };
  },
};
