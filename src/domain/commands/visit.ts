import type { CommandRules, OnEntry } from "../command-rules.js";
import { changeEntry, wantEntry } from "../queues/entries.js";
import { hearFromUser } from "../queues/presence.js";
import type { StoredEntry } from "../queues/types.js";
import { unknownEntry } from "../refusals.js";
import type { RefusalOf } from "../types.js";

export type Visit = OnEntry & { kind: "visit"; presentForMs: number };

/** Notes that an entry's user is still there. */
export const visit: CommandRules<Visit, { ok: true; entry: StoredEntry } | RefusalOf<"unknown_entry">> = {
  traffic: "entries",

  reads: wantEntry,

  decide(ledger, command) {
    const [queue, entry] = [ledger.rows.find("queues", { name: command.queue }), ledger.rows.find("entries", command)];
    if (!queue || !entry) return unknownEntry(command.queue);
    hearFromUser(ledger, queue);
    const dueAt = entry.state === "granted" ? entry.grantedUntil : ledger.timeIn(command.presentForMs);
    if (entry.state === "absent") changeEntry(ledger, queue, entry, { state: "waiting", dueAt, grantedUntil: null });
    else ledger.rows.update("entries", entry, { dueAt });
    return { ok: true, entry: { ...entry } };
  },
};
