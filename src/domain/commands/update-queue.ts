import type { CommandRules, OnItems } from "../command-rules.js";
import { invalidRequest } from "../errors.js";
import { reportOn } from "../queues/entries.js";
import type { UpdateQueueInput } from "../queues/inputs.js";
import { type Changeable, faultIn, hasEnded, withDefaults } from "../queues/settings.js";
import { queueEnded, unknownQueue } from "../refusals.js";
import type { RefusalOf } from "../types.js";

export type UpdateQueue = OnItems & { kind: "updateQueue"; queue: string; changes: UpdateQueueInput };

type Answer = { ok: true; replayed: boolean } | RefusalOf<"unknown_queue" | "queue_ended">;

export const updateQueue: CommandRules<UpdateQueue, Answer> = {
  traffic: "grants",
  goesLast: true,

  reads: (rows, { queue: name }) => rows.want("queues", { name }),

  decide(ledger, { queue: name, changes: given }) {
    const queue = ledger.rows.find("queues", { name });
    if (!queue) return unknownQueue(name);
    const wanted = withDefaults(queue.grants, given);
    const changed = (Object.keys(wanted) as (keyof Changeable)[]).filter(
      (field) => given[field] !== undefined && wanted[field] !== queue[field],
    );
    if (changed.length === 0) return { ok: true, replayed: true };
    if (hasEnded(queue, ledger.now)) return queueEnded(name);
    const pick = (settings: Changeable): Partial<Changeable> =>
      Object.fromEntries(changed.map((field) => [field, settings[field]]));
    const fault = faultIn({ ...queue, ...pick(wanted) });
    if (fault) return fault;
    if (changed.includes("drawAt") && !(wanted.drawAt && queue.drawAt && queue.drawAt > ledger.now)) {
      return invalidRequest("drawAt", "can only be moved, and only before the draw");
    }
    reportOn(ledger, queue, "queue.updated", { changes: pick(wanted), previous: pick(queue) });
    ledger.rows.update("queues", queue, pick(wanted));
    return { ok: true, replayed: false };
  },
};
