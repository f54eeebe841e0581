import type { CommandRules } from "../../../ledger/command.js";
import type { RefusalOf } from "../../../ledger/refusals.js";
import { changeEntry, wantEntry } from "../entries.js";
import { hearFromUser } from "../presence.js";
import { unknownEntry } from "../refusals.js";
import { ENTRIES, QUEUES } from "../tables.js";
import type { OnEntry, StoredEntry } from "../types.js";

export type Visit = OnEntry & { kind: "visit"; presentForMs: number };

/** Notes that an entry's user is still there. */
export const visit: CommandRules<Visit, { ok: true; entry: StoredEntry } | RefusalOf<"unknown_entry">> = {
  traffic: "entries",

  reads: wantEntry,

  decide(ledger, command) {
    const [queue, entry] = [ledger.rows.find(QUEUES, { name: command.queue }), ledger.rows.find(ENTRIES, command)];
    if (!queue || !entry) return unknownEntry(command.queue);
    hearFromUser(ledger, queue);
    const dueAt = entry.state === "granted" ? entry.grantedUntil : ledger.timeIn(command.presentForMs);
    if (entry.state === "absent") changeEntry(ledger, queue, entry, { state: "waiting", dueAt, grantedUntil: null });
    else ledger.rows.update(ENTRIES, entry, { dueAt });
    return { ok: true, entry: { ...entry } };
  },
};
