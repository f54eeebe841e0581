import { cancel } from "./cancel.js";
import { endItem } from "./end-item.js";
import { eraseEntry, eraseReservation, eraseTotal } from "./erase.js";
import { pruneReservation, shrinkQueue } from "./prune.js";

export const RETENTION_COMMANDS = {
  endItem,
  cancel,
  eraseReservation,
  eraseTotal,
  eraseEntry,
  pruneReservation,
  shrinkQueue,
};

type Own = typeof RETENTION_COMMANDS;
declare module "../../../ledger/rulebook.js" {
  interface Commands extends Own {}
}
