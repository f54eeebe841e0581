import type { Watcher } from "../../ledger/rulebook.js";
import { endTurns, followHold, identitiesOfTurns } from "./entries.js";
import { guardsOf, refusalByLists, refusalByRooms, wantQueues, wantQueuesStock } from "./guard.js";
import { noteInterruption } from "./turns.js";

/** The queues' say in the commands on their items. */
export const queueWatcher: Watcher = {
  reads: wantQueues,
  readsNext: wantQueuesStock,
  refusalToTake: (ledger, userId, claims, wasLetIn) =>
    refusalByLists(ledger, claims) ?? refusalByRooms(ledger, userId, claims, wasLetIn),
  refusalByLists: (ledger, claims) => refusalByLists(ledger, claims),
  guardsOf,
  identitiesOfTurns,
  onWin: endTurns,
  onChange: followHold,
  onInterruption: noteInterruption,
};
