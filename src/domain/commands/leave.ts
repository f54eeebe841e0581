import type { CommandRules, OnEntry } from "../command-rules.js";
import { changeEntry, isLive, wantEntry } from "../queues/entries.js";
import type { StoredEntry } from "../queues/types.js";
import { unknownEntry, unknownQueue } from "../refusals.js";
import type { RefusalOf } from "../types.js";

export type Leave = OnEntry & { kind: "leave" };

/** An entry that is still `granted` has a hold, which takes `leaveHold` and the locks on its items. */
export type Left = { ok: true; entry: StoredEntry; replayed: boolean } | RefusalOf<"unknown_queue" | "unknown_entry">;

export const leave: CommandRules<Leave, Left> = {
  traffic: "entries",
  reads: wantEntry,

  decide(ledger, command) {
    const [queue, entry] = [ledger.rows.find("queues", { name: command.queue }), ledger.rows.find("entries", command)];
    if (!queue || !entry) return queue ? unknownEntry(command.queue) : unknownQueue(command.queue);
    const replayed = !isLive(entry);
    if (!replayed && entry.reservationId === null) changeEntry(ledger, queue, entry, { state: "left" });
    return { ok: true, entry: { ...entry }, replayed };
  },
};
